# conda env create -f environment.yml && conda activate cafno && cafno lab
name: cafno
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pytorch-cpu>=2.11
  - numpy>=2.5
  - scipy>=1.18
  - pandas>=3.0
  - matplotlib-base>=3.11
  - seaborn>=0.13.2
  - h5py>=3.16
  - safetensors>=0.8
  - platformdirs>=4.13
  - tabulate>=0.10
  - tqdm>=4.70
  - pydantic>=2.14
  - lazy-loader>=0.6
  - jupytext>=1.19
  - jupyterlab>=4.6
  - papermill>=2.7
  - ipykernel>=7.4
  - ipywidgets>=8.1
  - sympy>=1.14
  - xarray>=2026.12
  - netcdf4>=1.7
  - zarr>=3.5
  - iris-sample-data>=2.5
  - pip
  - pip:
      - --editable .
