import shutil
import subprocess
import sys
from pathlib import Path

import fit


def test_a_change_to_a_module_that_lends_only_a_constant_renews_the_machine_code(tmp_path):
    copy = shutil.copytree(Path(fit.__file__).parent, tmp_path / "fit")
    (copy / "lender.py").write_text("LIMIT = 1\n")
    (copy / "borrower.py").write_text("from fit.lender import (\n    LIMIT,\n)\n")
    script = "from fit.numerics.compiled import cache_folder as folder\n"
    script += "print(folder('fit.borrower').name, folder('fit.likelihood').name)"

    def folders():
        return subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).split()

    before = folders()
    (copy / "lender.py").write_text("LIMIT = 2\n")
    after = folders()
    assert before[0] != after[0]
    assert before[-1] == after[-1]
