import signal
import subprocess
import sys

from orthosolver.utils.paths import CHECKPOINTS
from tests.helpers import waves, write_groups
from tests.repository import ENVIRONMENT, new_repository, run
from tests.training.test_resume import RUN, outputs

TRAIN = "train"
LONGER = {
    f"{TRAIN}.steps": 120,
    f"{TRAIN}.validations": 7,
    f"{TRAIN}.input_noise": 0.05,
    f"{TRAIN}.symmetries": ["shift"],
}


# Python runs this at the start of a stage. It kills the stage, and DVC, half way through a save.
KILL_DURING_SAVE = """
import os, pathlib, signal
write, saves = pathlib.Path.write_bytes, []
def write_half(path, content):
    saves.extend([path] * (path.name == "checkpoint.safetensors"))
    if len(saves) < 3:
        return write(path, content)
    write(path, content[: len(content) // 2])
    os.killpg(0, signal.SIGKILL)
pathlib.Path.write_bytes = write_half
"""


def test_dvc_repro_resumes_after_sigkill_to_the_same_bytes(tmp_path):
    repository = new_repository(tmp_path / "project", LONGER)
    write_groups(repository / "waves.h5", waves())
    (tmp_path / "sitecustomize.py").write_text(KILL_DURING_SAVE)

    def start(*command, **environment):
        options = {"cwd": repository, "env": ENVIRONMENT | environment, "text": True}
        return subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True, **options)

    with start("dvc", "repro", "train", PYTHONPATH=str(tmp_path)) as killed:
        killed.communicate()
    assert killed.returncode == -signal.SIGKILL
    (folder,) = (repository / CHECKPOINTS).iterdir()
    assert len(list(folder.glob("**/checkpoint.safetensors"))) == 2  # a whole one, and a half

    # Killed again, this time from outside, once the third checkpoint has replaced the second.
    second = (folder / "checkpoint.safetensors").stat().st_ino
    with start(sys.executable, "-m", "stages.train", "--dataset=waves", "--seed=0") as killed:
        while (folder / "checkpoint.safetensors").stat().st_ino == second:
            assert killed.poll() is None
        killed.kill()
        assert "resumed after step 35" in killed.communicate()[1]
    assert not (repository / RUN.folder).exists()

    with start("dvc", "repro", "train") as finished:
        assert "resumed after step" in finished.communicate()[1]
    resumed = outputs(repository)
    assert not list((repository / CHECKPOINTS).iterdir())
    run(repository, "python", "-m", "stages.train", "--dataset=waves", "--seed=0")
    assert outputs(repository) == resumed
