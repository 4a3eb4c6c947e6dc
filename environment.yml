# conda env create -f environment.yml && conda activate gwlib && gwlib build
name: gwlib
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14 # Binder reads only an exact version
  - pip
  # The numerical library
  - arviz-stats-core>=1.3
  - astropy>=7.1.1
  - beautifulsoup4>=4.13.1
  - h5py>=3.15
  - lazy-loader>=0.4
  - llvmlite>=0.46
  - matplotlib-base>=3.10.5
  - mpmath>=1.3
  - numba>=0.63,<0.69
  - numpy>=2.3.2
  - pandas>=2.3.3
  - platformdirs>=4
  - pyerfa>=2.0.1.5
  - python-lalsimulation # remove this line on Windows, where it has no build
  - scipy>=1.16.1
  - sympy>=1.13
  # Studies
  - diskcache>=5.6
  - distributed>=2024.8
  - filelock>=3.13
  - joblib>=1.5
  - threadpoolctl>=3.5
  - tqdm>=4.66.2
  # The notebooks and the book
  - ipykernel>=6.29
  - jupyter-book>=1.0.4,<2
  - jupyter_client>=8.9
  - jupyterlab>=4
  - jupytext>=1.16
  - papermill>=2.6
  - pybtex>=0.25
  - pydantic>=2.12
  - pypdf>=7.5
  - pyyaml>=6.0.3
  - pip:
      - playwright>=1.66 # for --pdf
      - sphinx-mathjax-offline>=0.0.2 # not on conda-forge
      - --editable .
