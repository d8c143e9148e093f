# conda env create -f environment.yml && conda activate cafno && cafno lab
name: cafno
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pytorch-cpu>=2.11
  - numpy>=1.26
  - scipy>=1.13
  - pandas>=2.2
  - matplotlib-base>=3.8
  - seaborn>=0.13.2
  - h5py>=3.11
  - safetensors>=0.5
  - platformdirs>=4
  - tabulate>=0.9
  - tqdm>=4.66
  - jupytext>=1.16
  - jupyterlab>=4.2
  - papermill>=2.6
  - ipykernel>=6.29
  - ipywidgets>=8.1
  - sympy>=1.13
  - pip
  - pip:
      - --editable .
