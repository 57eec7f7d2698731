"""Cars from imagery: a YOLO grid scan, and the colour of each car."""
