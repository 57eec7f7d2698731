"""From QGIS layers to sources that the engine can open."""

import os
from dataclasses import dataclass

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeatureRequest,
    QgsField,
    QgsFields,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSource,
    QgsProcessingUtils,
    QgsProviderRegistry,
    QgsVectorFileWriter,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QMetaType

from ..peas_qgis.tools.tables import CARS, SCANNED, scanned_table
from .geopackages import read_tags, table_of, write_tags
from .resources import tr
from .services import service_source


def crs_text(crs: QgsCoordinateReferenceSystem) -> str:
    return crs.authid() if crs.authid().startswith("EPSG:") else crs.toWkt(Qgis.CrsWktVariant.Preferred)


def file_source(layer: QgsMapLayer, context: QgsProcessingContext) -> str:
    """A raster's or a point cloud's file, with the CRS that the user may have set on the layer."""
    if layer.providerType() == "wms":
        return service_source(layer, context.currentTimeRange())
    if layer.providerType() not in ("gdal", "pdal", "copc", "vpc"):
        raise QgsProcessingException(
            tr("{} is not a file. Export the part that you need (Export > Save As), and choose that.").format(
                layer.name()
            )
        )
    return layer.source() + _crs_option(layer)


def vector_source(
    layer: QgsVectorLayer | None, features: QgsProcessingFeatureSource, whole: bool
) -> "str | Export":
    """A layer's file if that holds just what the user sees, or else its features to export."""
    if layer is None:
        return Export(features)
    if whole and _is_as_stored(layer):
        parts = QgsProviderRegistry.instance().decodeUri("ogr", layer.source())
        name = parts.get("layerName") or table_of(layer)[1]
        return parts["path"] + (f"|layername={name}" if name else "") + _crs_option(layer)
    path, table = table_of(layer)
    scanned = QgsVectorLayer(f"{path}|layername={scanned_table(table)}") if table else None
    return Export(
        features,
        path,
        table,
        _key_of(layer),
        not (layer.isEditable() and layer.editBuffer().addedFeatures()),
        read_tags(path, table) if table else "",
        scanned.materialize(QgsFeatureRequest()) if scanned and scanned.isValid() else None,
    )


def _is_as_stored(layer: QgsVectorLayer) -> bool:
    if layer.providerType() != "ogr":
        return False
    parts, provider = QgsProviderRegistry.instance().decodeUri("ogr", layer.source()), layer.dataProvider()
    is_part = (
        layer.subsetString() or parts.get("layerId") or parts.get("geometryType") or parts.get("vsiPrefix")
    )
    is_altered = layer.isModified() or len(layer.fields()) != len(provider.fields())
    is_utf8 = provider.encoding().upper() == "UTF-8"  # any other encoding may be the user's choice
    return os.path.isfile(parts["path"]) and is_utf8 and not (is_part or is_altered)


def _key_of(layer: QgsVectorLayer) -> str | None:
    """The field of the layer's primary key, if it can be a GeoPackage's."""
    keys = [layer.fields().at(index) for index in layer.primaryKeyAttributes()]
    is_whole_number = len(keys) == 1 and keys[0].type() in (QMetaType.Type.Int, QMetaType.Type.LongLong)
    return keys[0].name() if is_whole_number else None


@dataclass
class Export:
    """Features that are edited, selected, filtered or in memory, to be written in the background."""

    features: QgsProcessingFeatureSource
    path: str = ""  # where they come from
    table: str = ""
    key: str | None = None
    has_ids: bool = False  # Features that are not saved yet have none.
    tags: str = ""  # of a layer of ours: a sample's say what it was drawn on
    scanned: QgsVectorLayer | None = None

    def write(self, context: QgsProcessingContext) -> str:
        path = QgsProcessingUtils.generateTempFilename("input.gpkg", context)
        _write_table(path, CARS, self.features, context, self.key, self.has_ids)
        if self.scanned:
            _write_table(path, SCANNED, QgsProcessingFeatureSource(self.scanned, context), context)
        if self.tags:
            write_tags(path, CARS, self.tags)
        return f"{path}|title={self.features.sourceName()}"


def _write_table(
    path: str,
    table: str,
    features: QgsProcessingFeatureSource,
    context: QgsProcessingContext,
    key: str | None = None,
    has_ids: bool = False,
) -> None:
    own = features.fields()
    key_index = own.lookupField(key) if key and has_ids else None
    if key_index is None:
        key = "fid" if own.lookupField("fid") < 0 else "peas_fid"
    # The key goes first, since QGIS's writer mixes up the values if it does not.
    others = [index for index in range(len(own)) if index != key_index]
    fields = QgsFields([QgsField(key, QMetaType.Type.LongLong), *map(own.at, others)])
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.layerName = table
    options.layerOptions = [f"FID={key}", "GEOMETRY_NAME=peas_geometry"]
    options.datasourceOptions = ["METADATA_TABLES=YES"]
    if os.path.exists(path):
        options.actionOnExistingFile = QgsVectorFileWriter.ActionOnExistingFile.CreateOrOverwriteLayer
    writer = QgsVectorFileWriter.create(
        path, fields, Qgis.WkbType.Unknown, features.sourceCrs(), context.transformContext(), options
    )
    unchecked = Qgis.ProcessingFeatureSourceFlag.SkipGeometryValidityChecks  # the engine mends geometries
    for feature in features.getFeatures(QgsFeatureRequest(), unchecked):
        values = feature.attributes()
        number = feature.id() if key_index is None else values[key_index]
        feature.setAttributes([number if has_ids else None, *(values[index] for index in others)])
        if not writer.addFeature(feature):
            raise QgsProcessingException(
                tr("{} cannot be exported: {}").format(features.sourceName(), writer.errorMessage())
            )
    del writer  # which closes the file


def _crs_option(layer: QgsMapLayer) -> str:
    overridden = layer.crs().isValid() and layer.crs() != layer.dataProvider().crs()
    return f"|crs={crs_text(layer.crs())}" if overridden else ""
