"""Cars from imagery: a YOLO grid scan, colours, and the soft-label loop."""
