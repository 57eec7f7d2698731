"""From QGIS layers to sources that the engine can open."""

import os
from dataclasses import dataclass
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeatureRequest,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSource,
    QgsProcessingUtils,
    QgsProviderRegistry,
    QgsVectorFileWriter,
    QgsVectorLayer,
)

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
    parts = (
        QgsProviderRegistry.instance().decodeUri("ogr", layer.source())
        if layer and layer.providerType() == "ogr"
        else {}
    )
    path, name = parts.get("path", ""), parts.get("layerName")
    if layer and os.path.isfile(path):
        edited = (
            layer.isModified()
            or layer.subsetString()
            or len(layer.fields()) != len(layer.dataProvider().fields())
        )
        if whole and not edited and not parts.get("layerId"):
            return path + (f"|layername={name}" if name else "") + _crs_option(layer)
    scanned = (
        QgsVectorLayer(f"{path}|layername={(name or 'cars').removesuffix('cars')}scanned")
        if path.endswith(".gpkg")
        else None
    )
    layers = {"cars" if scanned and scanned.isValid() else "features": features}
    if scanned and scanned.isValid():
        layers["scanned"] = QgsProcessingFeatureSource(scanned, QgsProcessingContext())
    return Export(layers, scanned)


@dataclass
class Export:
    """Features that are edited, selected, filtered or in memory, to be written in the background."""

    layers: dict[str, QgsProcessingFeatureSource]
    keep_alive: Any

    def write(self, context: QgsProcessingContext) -> str:
        path = QgsProcessingUtils.generateTempFilename("input.gpkg", context)
        for name, features in self.layers.items():
            options = QgsVectorFileWriter.SaveVectorOptions()
            options.layerName, options.layerOptions = name, ["FID=peas_fid", "GEOMETRY_NAME=peas_geometry"]
            if os.path.exists(path):
                options.actionOnExistingFile = QgsVectorFileWriter.ActionOnExistingFile.CreateOrOverwriteLayer
            writer = QgsVectorFileWriter.create(
                path,
                features.fields(),
                Qgis.WkbType.Unknown,
                features.sourceCrs(),
                context.transformContext(),
                options,
            )
            unchecked = (
                Qgis.ProcessingFeatureSourceFlag.SkipGeometryValidityChecks
            )  # the engine mends geometries
            if not all(
                writer.addFeature(feature) for feature in features.getFeatures(QgsFeatureRequest(), unchecked)
            ):
                raise QgsProcessingException(
                    tr("{} cannot be exported: {}").format(features.sourceName(), writer.errorMessage())
                )
            del writer
        return path


def _crs_option(layer: QgsMapLayer) -> str:
    overridden = layer.crs().isValid() and layer.crs() != layer.dataProvider().crs()
    return f"|crs={crs_text(layer.crs())}" if overridden else ""
