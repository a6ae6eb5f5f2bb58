"""What `import mxnet` finds in a process started under `mxlite run`. It replaces itself with mxlite."""

import mxlite.compat

mxlite.compat.install()
