"""Land cover from imagery: a U-Net, stopped and fused by PEAS."""
