"""Reading and writing vector layers, and the fields of a layer of cars."""
