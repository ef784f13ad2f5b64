"""Names that a DataTree and a netCDF file can hold."""


def storable(name: str) -> str:
    """Both read "/" as a path, so it becomes the division slash "∕" (U+2215)."""
    return name.replace("/", "∕")
