# From this folder: conda env create -f environment.yml && conda activate taskcg && taskcg run
name: taskcg
channels:
  - conda-forge
dependencies:
  - python>=3.11
  - beautifulsoup4>=4.13
  - click>=8.1
  - cloudpickle>=3
  - cxx-compiler  # for the kernel; without it, training on a CPU is slower
  - distributed>=2025.11
  - ipywidgets>=7.7
  - jupyterlab>=4.2
  - lazy_loader>=0.4
  - matplotlib-base>=3.9
  - numpy>=2
  - pandas>=2.2.2
  - papermill>=2.6
  - pebble>=5.1
  - platformdirs>=4
  - psutil>=5.9
  - pyarrow>=16
  - pydantic>=2.10
  - pytorch>=2.11
  - safetensors>=0.4.3
  - scikit-learn>=1.5
  - scipy>=1.13
  - pip
  - pip:
      - automata-lib>=9
      - --editable .
