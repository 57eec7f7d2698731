"""The parameter that names class codes, in every tool that reads them."""

from .spec import Kind, Parameter

CLASS_NAMES = Parameter(
    "class_names",
    Kind.TEXT,
    "Class names",
    "Names for the codes that a raster or a class field does not name itself, such as 1=building or "
    "10=tree,50=building,30=other. Codes with one name become one class. Without it, an input that holds "
    "just 0, 1 and 2 means other, tree and building, and any other code N is called class N. You can also "
    "rename a class, as in canopy=tree, or name a code in one input only, as in reference:1=building.",
    advanced=True,
)
