"""What makes a table fit: cut names, folded rows, metrics set apart, and long times."""

import json

import pytest

from profiles import TEMPLATES, measure, of_rank, save, save_job, unwrapped

SMALL = {"main": 100, "main/solve": 90, "main/log": 0.5, "main/log/flush": 0.2, "main/sum": 0.25}


def test_names_that_differ_only_in_the_middle_stay_apart_in_report_and_diff(run, tmp_path):
    for name, time in (("a", 1), ("b", 2)):
        times = {("main",): 100, **{("main", kernel): time for kernel in TEMPLATES}}
        save(tmp_path / f"{name}.json", of_rank(0, times, run_id=name))
    table = run("ranklap", "report", "a.json").stdout.splitlines()
    labels = [line[: table[1].index("Min")].strip() for line in table[3:51]]
    assert len(set(labels)) == 48 and max(map(len, table)) <= 100
    assert all(part in labels[19] for part in ("float", "10", "Right"))
    changes = run("ranklap", "diff", "a.json", "b.json", "--top", "0").stdout.splitlines()
    assert len({line for line in changes if "+100.0%" in line}) == 48


def test_small_rows_are_folded_only_on_request_and_keep_their_time(run, tmp_path):
    job = save_job(tmp_path / "job", [SMALL, SMALL])
    assert "flush" in run("ranklap", "report", job).stdout
    text = run("ranklap", "report", job, "--fold-below", "1%").stdout
    assert text.splitlines()[4].split() == "(3 small regions) - 0.750 - 0.8 6 - -".split()
    assert "flush" not in text and "under 1.00% of the run" in text
    flat = run("ranklap", "report", job, "--flat", "--fold-below", "1 %").stdout
    assert "(3 small regions) - 0.750" in unwrapped(flat)


def test_a_short_region_with_much_of_a_metric_is_not_folded(run, tmp_path):
    counters = {"main/sum": {"bytes": measure(900, 0)}, "main/log/flush": {"bytes": measure(2, 0)}}
    save(tmp_path / "p.json", of_rank(0, SMALL, counters))
    text = run("ranklap", "report", "p.json", "--fold-below", "1%").stdout
    assert "\n\n\n" not in text
    for part in ("(2 small regions) - 0.500", "main > sum 900", "Together they have 2 of bytes."):
        assert part in unwrapped(text)


def test_many_metrics_and_long_names_fit_100_columns_and_lose_no_amount(run, tmp_path):
    names = ["cpu.time", "io.bytes.read", "io.bytes.written", "mem.growth", "mpi.bytes.sent"]
    names += [f"a.metric.with.a.long.name.{i}" for i in range(4)]
    for rank in (0, 1):
        amounts = {name: measure(10**12 + i, rank) for i, name in enumerate(names)}
        amounts["cells"] = {**measure(10**15, rank), "has_rate": True}
        times = {"main": 90000, f"main/{TEMPLATES[0]}": 80000}
        save(tmp_path / f"job/{rank}.json", of_rank(rank, times, {list(times)[1]: amounts}))
    text = run("ranklap", "report", "job").stdout
    assert max(map(len, text.splitlines())) <= 100
    assert all(str(2 * (10**12 + i)) in text.split() for i in range(len(names)))


@pytest.mark.parametrize("arguments", [["5"], ["200%"], ["1%", "-f", "csv"]])
def test_a_wrong_use_of_fold_below_is_named(run, tmp_path, arguments):
    save(tmp_path / "p.json", of_rank(0, SMALL))
    result = run("ranklap", "report", "p.json", "--fold-below", *arguments, check=False)
    assert result.returncode == 2 and "--fold-below" in result.stderr


def test_the_option_folds_the_table_of_a_running_program(run):
    assert "small regions)" in run("annotate", config="runtime-report(fold_below=99%)").stderr


def test_long_times_read_as_hours_except_in_cells(run, tmp_path):
    times = [{"main": 9000, "main/solve": solve} for solve in (1000, 1000, 1000, 8000)]
    text = unwrapped(run("ranklap", "report", save_job(tmp_path / "job", times)).stdout)
    assert text.startswith("ocean: 4 ranks on 2 hosts, 2 h 30 min")
    assert "solve 1000.000 2750.000 8000.000" in text
    assert "takes 2 h 13 min against a mean of 45 min 50 s" in text


def test_hatchet_gets_the_wall_time_the_command_line_and_numbers(run, tmp_path):
    config = "runtime-profile(output=p.json),hatchet-region-profile(output=h.json)"
    arguments = ["-n", "two words", "--api-key", "hunter2", "TOKEN=hunter3", "https://me:hunter4@h"]
    arguments.append("me:hunter5@db")
    run("annotate", *arguments, config=config + ",metadata(cells=64,dt=.5,case=007,v=1.2.3)")
    profile = json.loads((tmp_path / "p.json").read_text())
    assert profile["metadata"]["cells"] == "64"
    later = run("ranklap", "report", "p.json", "-f", "hatchet").stdout
    for split in map(json.loads, ((tmp_path / "h.json").read_text(), later)):
        assert [split[key] for key in ("cells", "dt", "case", "v", "ranks")] == [
            64,
            0.5,
            "007",
            "1.2.3",
            1,
        ]
        assert split["cmdline"] == "annotate -n 'two words'" + " (omitted)" * 5
        assert split["ranklap.wall_s"] >= max(row[3] for row in split["data"]) > 0
    assert json.loads(later)["ranklap.wall_s"] == pytest.approx(profile["wall_ns"]["max"] / 1e9)


def test_no_secret_reaches_a_profile_a_save_or_a_page(run, tmp_path):
    env = {"OMPI_MCA_plm_rsh_agent": "sshpass -p hunter2 ssh", "FI_PROXY": "me:hunter2@proxy"}
    env |= {"UCX_LOG_FILE": "https://h/log?sig=hunter2", "OMP_WAIT_POLICY": "passive"}
    config = "runtime-profile(output=p.json),watchdog(stall=200ms)"
    job = run.start("serial", "waits", "go", config=config, env=env)
    job.wait_until(lambda: "no progress" in job.stderr)
    (tmp_path / "go").touch()
    job.wait()
    words = "https://h/in.nc?sig=hunter2", "ghp_hunter2" + "x" * 29, "in.nml"
    run("serial", "work", *words, config="runtime-profile(output=q.json)", env=env)
    run("ranklap", "report", "q.json", "-o", "q.html")
    (save,) = tmp_path.glob("ranklap-*/*.json")
    for file in (save, tmp_path / "p.json", tmp_path / "q.json", tmp_path / "q.html"):
        assert "hunter2" not in file.read_text() and "passive" in file.read_text()
    assert "work (omitted) (omitted) in.nml" in (tmp_path / "q.html").read_text()


def test_a_private_file_stays_private_when_it_is_overwritten(run, tmp_path):
    files = tmp_path / "p.json", tmp_path / "p.html"
    for file in files:
        file.touch(0o600)
    run("annotate", config="runtime-profile(output=p.json,output.overwrite)")
    run("ranklap", "report", "p.json", "-o", "p.html", "--overwrite")
    assert all(file.stat().st_size > 0 and file.stat().st_mode & 0o777 == 0o600 for file in files)
