"""The package imports its modules lazily and reads its own files, so analysis finds neither."""

from PyInstaller.utils.hooks import collect_data_files, collect_submodules

hiddenimports = collect_submodules("vjdetect", lambda name: "freezing" not in name)
hiddenimports += collect_submodules("imagecodecs")
datas = collect_data_files("vjdetect", includes=["**/*.pyi", "**/*.json", "**/*.html"])
# These are large, and serve only to train a verifier, to run on a cluster or to use OpenCV.
# A program that imports one of them itself still gets it.
excludedimports = ["jax", "optax", "dask", "distributed", "cv2"]
