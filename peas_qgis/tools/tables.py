"""The names of the tables that we write in a GeoPackage."""

CARS, ZONES, SAMPLE, ERRORS, LAND_COVER = "cars", "zones", "sample", "errors", "land_cover"
TREES, BUILDINGS, SITES = "trees", "buildings", "sites"
SCANNED = "scanned"
WITH_SCANNED = (CARS, TREES)  # These come with a table of the ground in which they were looked for.
GDAL_TAGS, DIGEST = "http://gdal.org", "urn:peas:digest"  # the kinds of a table's metadata


def scanned_table(table: str) -> str:
    """The name of the scanned ground that goes with a table of cars or trees."""
    if table.endswith(CARS):
        return table.removesuffix(CARS) + SCANNED
    return f"{table}_{SCANNED}"
