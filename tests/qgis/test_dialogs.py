"""Every tool and chain in its real widgets. A fault here may be a crash, which ends the whole run."""

import processing
import pytest
from processing.gui.AlgorithmDialog import AlgorithmDialog
from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
from processing.modeler.ModelerParametersDialog import ModelerParametersDialog
from qgis import core, gui
from qgis.core import Qgis
from qgis.PyQt.QtCore import QCoreApplication, QEvent
from qgis.PyQt.QtWidgets import QComboBox, QLabel

Optional = Qgis.ProcessingParameterFlag.Optional
MESH = "MESH2D\nND 1 0 0 0\nND 2 1 0 0\nND 3 0 1 0\nE3T 1 1 2 3 1\n"
# For each tool that does not train, the layer to choose in each box that it needs.
CHOICES = {
    "lidarlabels": {"POINTS": "cloud"},
    "lidarstatistics": {"POINTS": "cloud"},
    "heightlabels": {"HEIGHT": "heights"},
    "detectcars": {"IMAGERY": "imagery"},
    "subtypecars": {"IMAGERY": "imagery", "CARS": "cars"},
    "findtrees": {"HEIGHT": "heights"},
    "outlinebuildings": {"MAP": "truth"},
    "summarisezones": {"ZONES": "districts", "MAP": "truth"},
    "mapchange": {"BEFORE": "truth", "AFTER": "later"},
    "assessmap": {"MAP": "truth"},
    "assessdetections": {"DETECTIONS": "cars", "REFERENCE": "cars"},
    "Car census by zone": {"IMAGERY": "imagery", "ZONES": "districts"},
}


@pytest.fixture
def algorithms(qgis):
    return qgis.processingRegistry().providerById("peas").algorithms()


@pytest.fixture(scope="module")
def heights(town):
    values = {
        "POINTS_FOLDER": str(town / "survey"),
        "OUTPUT": "TEMPORARY_OUTPUT",
        "HEIGHT": "TEMPORARY_OUTPUT",
    }
    return processing.run("peas:lidarlabels", values)["HEIGHT"]


@pytest.fixture
def layers(town, heights, project, tmp_path):
    """A project with every kind of layer, by name."""
    (tmp_path / "mesh.2dm").write_text(MESH)
    (tmp_path / "table.csv").write_text("class,spaces\ntree,3\n")
    tiles = f"type=xyz&url={tmp_path.as_uri()}/%7Bz%7D/%7Bx%7D/%7By%7D"
    unindexed = core.QgsPointCloudLayer.LayerOptions()
    unindexed.skipIndexGeneration = True
    made = [
        core.QgsRasterLayer(str(town / "imagery.tif"), "imagery"),
        core.QgsRasterLayer(str(town / "truth.tif"), "truth"),
        core.QgsRasterLayer(str(town / "truth_later.tif"), "later"),
        core.QgsRasterLayer(heights, "heights"),
        core.QgsRasterLayer(f"{tiles}.png", "tiles", "wms"),
        core.QgsVectorLayer(str(town / "districts.geojson"), "districts"),
        core.QgsVectorLayer(str(town / "cars.geojson"), "cars"),
        core.QgsVectorLayer("Point?crs=EPSG:4326&field=class:string", "points", "memory"),
        core.QgsVectorLayer("LineString?crs=EPSG:4326", "lines", "memory"),
        core.QgsVectorLayer(str(tmp_path / "table.csv"), "table"),
        core.QgsPointCloudLayer(str(min((town / "survey").iterdir())), "cloud", "pdal", unindexed),
        core.QgsMeshLayer(str(tmp_path / "mesh.2dm"), "mesh", "mdal"),
        core.QgsVectorTileLayer(f"{tiles}.pbf", "vector tiles"),
        core.QgsAnnotationLayer("notes", core.QgsAnnotationLayer.LayerOptions(project.transformContext())),
    ]
    assert all(layer.isValid() for layer in made)
    project.addMapLayers([*made, core.QgsRasterLayer(str(tmp_path / "gone.tif"), "broken")])
    yield {layer.name(): layer for layer in made}
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def choose_everything(dialog, read):
    """Chooses each entry of each box, reads the dialog each time, and gives the entries that were offered."""
    offered = set()
    for box in dialog.findChildren(QComboBox):
        if isinstance(box.parent(), gui.QgsProjectionSelectionWidget):
            continue
        for index in reversed(range(box.count())):
            box.setCurrentIndex(index)
            read()
            offered.add(box.currentText().partition(" [")[0])
    dialog.deleteLater()
    return offered


def wanted_layers(algorithm, required=False):
    kinds = {
        "raster": {"imagery", "truth", "tiles"},
        "source": {"districts"},
        "layer": {"truth", "districts", "points"},
        "pointcloud": {"cloud"},
    }
    definitions = [
        each for each in algorithm.parameterDefinitions() if not (required and each.flags() & Optional)
    ]
    return set().union(*(kinds.get(definition.type(), ()) for definition in definitions))


def test_each_dialog_opens_whichever_layer_it_starts_with(algorithms, layers, project):
    """A box that starts with a raster can crash QGIS, though choosing the same raster later does not."""
    for layer in list(project.mapLayers().values()):
        project.takeMapLayer(layer)
    for name, layer in layers.items():
        project.addMapLayer(layer)
        for algorithm in algorithms:
            dialogs = [AlgorithmDialog(algorithm.create()), BatchAlgorithmDialog(algorithm.create())]
            dialogs.append(ModelerParametersDialog(algorithm.create(), core.QgsProcessingModelAlgorithm()))
            shown = {box.currentText().partition(" [")[0] for box in dialogs[0].findChildren(QComboBox)}
            assert name in shown or name not in wanted_layers(algorithm, required=True)
            for dialog in dialogs:
                dialog.deleteLater()
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        project.takeMapLayer(layer)


def test_each_layer_can_be_chosen_in_each_box_of_each_dialog(algorithms, layers):
    unchecked = gui.QgsProcessingParametersGenerator.Flag.SkipValidation
    for algorithm in algorithms:
        dialog = AlgorithmDialog(algorithm.create())
        offered = choose_everything(
            dialog, lambda dialog=dialog: dialog.createProcessingParameters(unchecked)
        )
        assert offered >= wanted_layers(algorithm), algorithm.name()


def test_each_layer_can_be_chosen_in_each_box_of_each_batch_dialog(algorithms, layers):
    for algorithm in algorithms:
        dialog = BatchAlgorithmDialog(algorithm.create())
        panel, context = dialog.mainWidget(), dialog.processingContext()
        offered = choose_everything(dialog, lambda p=panel, c=context: p.parametersForRow(0, c, None, False))
        assert offered >= wanted_layers(algorithm), algorithm.name()


def test_each_layer_and_each_model_input_can_be_chosen_in_the_modeler(algorithms, layers):
    model = core.QgsProcessingModelAlgorithm()
    for kind in ("raster", "vector", "source", "layer", "pointcloud", "field", "file", "string"):
        definition = core.QgsApplication.processingRegistry().parameterType(kind).create(kind)
        model.addModelParameter(definition, core.QgsProcessingModelParameter(kind))
    for algorithm in algorithms:
        dialog = ModelerParametersDialog(algorithm.create(), model)
        assert choose_everything(dialog, dialog.createAlgorithm) >= wanted_layers(algorithm), algorithm.name()


def test_each_step_of_each_chain_opens_in_the_modeler_and_stays_valid(algorithms, layers):
    chains = [
        algorithm for algorithm in algorithms if isinstance(algorithm, core.QgsProcessingModelAlgorithm)
    ]
    assert len(chains) == 5
    for chain in chains:
        model = core.QgsProcessingModelAlgorithm()
        model.fromFile(str(chain.path))
        for name in list(model.childAlgorithms()):
            dialog = ModelerParametersDialog(model.childAlgorithm(name).algorithm().create(), model, name)
            model.setChildAlgorithm(dialog.createAlgorithm())
            choose_everything(dialog, dialog.createAlgorithm)
        assert model.validate() == (True, []), chain.name()


def test_only_what_can_be_left_out_is_marked_optional(algorithms, layers):
    from peas.peas_qgis.tools import TOOLS

    required = {
        tool.name.replace("-", ""): {p.name.upper() for p in tool.parameters if p.required}
        for tool in TOOLS.values()
    }
    in_chains = {"POINTS", "IMAGERY", "LIDAR_YEAR_IMAGERY", "EARLIER", "LATER", "ZONES"}
    for algorithm in algorithms:
        dialog = AlgorithmDialog(algorithm.create())
        labels = {label.text() for label in dialog.findChildren(QLabel)}
        for name in required.get(algorithm.name(), in_chains):
            if definition := algorithm.parameterDefinition(name):
                assert definition.description() in labels, (algorithm.name(), name)  # with no [optional]
        dialog.deleteLater()


@pytest.mark.parametrize("name", CHOICES)
def test_a_dialog_runs_on_its_defaults_and_loads_its_result(qgis, layers, project, name):
    """The walk through the tutorial runs the tools that train, and those that need their models."""
    dialog = AlgorithmDialog(qgis.processingRegistry().createAlgorithmById(f"peas:{name}"))
    dialog.setParameters({parameter: layers[layer] for parameter, layer in CHOICES[name].items()})
    before = set(project.mapLayers())
    processing.runAndLoadResults(f"peas:{name}", dialog.createProcessingParameters())
    loaded = [project.mapLayer(new) for new in set(project.mapLayers()) - before]
    assert loaded
    assert all(layer.isValid() for layer in loaded)
    dialog.deleteLater()


@pytest.mark.parametrize("name", ["lidarlabels", "City survey"])
def test_with_neither_a_layer_nor_a_folder_the_message_names_the_box(run, name):
    with pytest.raises(core.QgsProcessingException, match="Choose a layer for 'Point cloud', or a folder"):
        run(name, OUTPUT="TEMPORARY_OUTPUT")


def test_a_folder_takes_the_place_of_the_layer_that_a_dialog_always_shows(run, layers, town):
    counts = [
        run("lidarstatistics", OUTPUT="TEMPORARY_OUTPUT", POINTS_FOLDER=town / "survey", **layer)["POINTS"]
        for layer in ({}, {"POINTS": town / "elsewhere.laz"})
    ]
    assert counts[0] == counts[1] > 300_000


def test_a_layers_key_is_not_in_the_log_of_a_dialog(qgis, project):
    source = "type=xyz&url=http://127.0.0.1:9/%7Bz%7D/%7Bx%7D/%7By%7D.png?key%3DSECRET&password=SECRET"
    project.addMapLayer(tiles := core.QgsRasterLayer(source, "tiles", "wms"))
    context = core.QgsProcessingContext()
    context.setProject(project)
    for name in ("detectcars", "Car census by zone"):
        algorithm = qgis.processingRegistry().createAlgorithmById(f"peas:{name}")
        for value in (tiles, tiles.id(), source):
            logged = algorithm.parameterDefinition("IMAGERY").valueAsPythonString(value, context)
            assert "SECRET" not in logged
        assert algorithm.parameterDefinition("IMAGERY").valueAsPythonString(tiles, context) == repr(
            tiles.id()
        )
