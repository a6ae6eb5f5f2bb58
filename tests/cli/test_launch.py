import os
import signal
import sys

import pytest

from mxlite.cli import main


def launch(count, code, *arguments):
    start = "import os, sys, time; rank = int(os.environ['MXLITE_RANK'])\n"
    return main(["launch", "-n", str(count), sys.executable, "-S", "-c", start + code, *map(str, arguments)])


def test_output_is_passed_on_with_the_rank_and_arguments_stay_text(capsys):
    code = "print(os.environ['MXLITE_NUM_WORKERS'], *sys.argv[1:]); sys.stderr.write(f'unfinished {rank}')"
    assert launch(2, code, "$HOME; *", "-n") == 0
    out, err = (sorted(text.splitlines()) for text in capsys.readouterr())
    assert out == ["[0] 2 $HOME; * -n", "[1] 2 $HOME; * -n"]
    assert err == ["[0] unfinished 0", "[1] unfinished 1"]


@pytest.mark.parametrize(
    "ending, status, words",
    [("sys.exit(3)", 3, "worker 1 exited with status 3"), ("os.kill(os.getpid(), 9)", 137, "worker 1 was ended by")],
)
def test_a_failure_stops_the_others(ending, status, words, tmp_path, capsys):
    code = f"""
if rank == 0:
    print(os.getpid()); open(sys.argv[1], 'w').close(); time.sleep(600)
while not os.path.exists(sys.argv[1]):
    time.sleep(0.01)
{ending}"""
    assert launch(2, code, tmp_path / "started") == status
    out, err = capsys.readouterr()
    assert words in err
    with pytest.raises(ProcessLookupError):
        os.kill(int(out.split()[1]), 0)


@pytest.mark.parametrize(
    "arguments, words",
    [(["-n", "0", "true"], "from 1 on"), (["-n", "2"], "a command"), (["-n", "2", "absent.py"], "python absent.py")],
)
def test_mistakes_are_named(arguments, words, capsys):
    assert main(["launch", *arguments]) == 1
    assert words in capsys.readouterr().err


def test_the_worker_whose_program_ended_first_is_named_even_if_its_process_ends_last(capsys):
    code = """
notes = os.environ['MXLITE_DEPARTURES']
while rank == 0 and not os.path.getsize(notes):
    time.sleep(0.01)
print(rank, file=open(notes, 'a'), flush=True)
time.sleep(0.2 * rank)
sys.exit(1)"""
    assert launch(2, code) == 1
    assert "worker 1 exited" in capsys.readouterr().err


def test_a_failure_stops_the_others_without_posix_signals(monkeypatch):
    for owner, name in ((signal, "SIGHUP"), (signal, "SIGKILL"), (os, "killpg")):
        monkeypatch.delattr(owner, name)
    assert launch(2, "time.sleep(600 * rank); sys.exit(4)") == 4
