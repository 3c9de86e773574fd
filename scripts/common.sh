# Shared by the scripts, which source it. It moves to the root of the repository.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Installs those of the Debian packages that are missing.
need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu, so install the equals of: $*" >&2
    return
  fi
  local missing=() package as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Runs pip in a virtual environment of the project's own.
venv_pip() {
  if [[ ! -x build/venv/bin/pip ]]; then
    need_packages python3-venv ca-certificates
    python3 -m venv build/venv
  fi
  build/venv/bin/python -m pip --quiet --disable-pip-version-check "$@"
}

has_toolkit() {
  local root nvcc
  nvcc=$(command -v nvcc || true)
  for root in "${CUDA_HOME:-}" "${CUDA_PATH:-}" "${CONDA_PREFIX:-}" "${nvcc%/bin/nvcc}" \
    /usr/local/cuda /opt/cuda /usr; do
    [[ -n $root ]] || continue
    [[ -f $root/include/nvJitLink.h ]] && return
    compgen -G "$root/targets/*/include/nvJitLink.h" >/dev/null && return
  done
  return 1
}

# The newest CUDA that the driver runs.
usable_cuda() {
  local driver
  driver=$(nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null || true)
  if [[ $driver =~ ^([0-9]+) ]] && ((BASH_REMATCH[1] < 580)); then echo 12.9; else echo 13.0; fi
}

# Gathers NVIDIA's wheels of a version into a folder, in the layout of a toolkit.
fetch_toolkit() {
  local version=$1 root=$2 part
  echo "Fetching CUDA $version from NVIDIA's wheels into $root"
  rm -rf build/wheels "$root" "$root.new"
  if [[ $version == 12.* ]]; then
    venv_pip install --target build/wheels "nvidia-nvjitlink-cu12==$version.*" \
      nvidia-cuda-{nvrtc,runtime,cccl,nvcc}-cu12=="$version.*" 'nvidia-curand-cu12==10.3.*' \
      nvidia-nvfatbin-cu12
  else
    # Left to itself, cuda-toolkit takes the newest nvJitLink.
    venv_pip install --target build/wheels "nvidia-nvjitlink==$version.*" \
      "cuda-toolkit[nvrtc,nvjitlink,nvfatbin,cudart,cccl,curand,profiler,nvcc,crt,nvvm]==$version.*"
  fi
  mkdir -p "$root.new"
  for part in build/wheels/nvidia/*/; do
    cp -rlf "$part." "$root.new"
  done
  rm -rf build/wheels
  mv "$root.new" "$root"
}

# Installs all that a build needs.
prepare() {
  need_packages g++ cmake ninja-build libfmt-dev libxxhash-dev nlohmann-json3-dev libcli11-dev \
    libstb-dev libdlpack-dev libgtest-dev libgmock-dev libbenchmark-dev libhiredis-dev
  if ! has_toolkit; then
    [[ -d build/toolkit ]] || fetch_toolkit "$(usable_cuda)" build/toolkit
    export CUDA_HOME=$PWD/build/toolkit
  fi
}

# Arguments go to CMake.
configure() {
  prepare
  # A newer compiler's warnings should stop the project's own checks, and not a user.
  cmake --preset dev --log-level=WARNING "-DKILN_WERROR=${KILN_WERROR:-OFF}" "$@" >/dev/null
}

# Builds the given targets of the dev preset.
build() {
  configure
  cmake --build --preset dev --target "$@"
}

# Builds the given targets and the Python package. It packs those very files as a wheel in
# build/dist, and installs that in the project's virtual environment.
build_package() {
  local python=$PWD/build/venv/bin/python
  need_packages python3-dev
  venv_pip install 'scikit-build-core==1.*' 'nanobind==3.*' 'auditwheel==6.*' patchelf numpy
  configure -DKILN_BUILD_PYTHON=ON "-DPython_EXECUTABLE=$python" "-DKILN_TEST_PYTHON=$python"
  cmake --build --preset dev --target kiln_python_stub kiln_cli kiln_c "$@"
  rm -rf build/dist
  venv_pip wheel --no-build-isolation --no-deps --wheel-dir build/dist/plain \
    --config-settings cmake.source-dir=cmake/prebuilt \
    --config-settings "cmake.define.KILN_BUILD_DIR=$PWD/build/dev" .
  PATH=$PWD/build/venv/bin:$PATH auditwheel repair --wheel-dir build/dist build/dist/plain/*.whl \
    2>build/dist/audit.log || { cat build/dist/audit.log >&2; return 1; }
  venv_pip install --force-reinstall --no-deps build/dist/*.whl
}
