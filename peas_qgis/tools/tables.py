"""The names of the tables that we write in a GeoPackage."""

CARS, ZONES, SAMPLE, ERRORS, LAND_COVER = "cars", "zones", "sample", "errors", "land_cover"
SCANNED = "scanned"
GDAL_TAGS, DIGEST = "http://gdal.org", "urn:peas:digest"  # the kinds of a table's metadata


def scanned_table(cars_table: str) -> str:
    """The table beside a table of cars that holds the ground in which they were looked for."""
    if cars_table.endswith(CARS):
        return cars_table.removesuffix(CARS) + SCANNED
    return f"{cars_table}_{SCANNED}"
