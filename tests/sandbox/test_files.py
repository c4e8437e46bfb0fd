import sqlite3
from contextlib import closing

import pytest

from tests.support.trials import assert_all_fail, assert_all_pass, write_trials


def test_no_file_of_the_project_is_changed(box, tmp_path):
    box.write({"uploads/a.pdf": "a"})
    (tmp_path / "link").symlink_to(box.path / "uploads")
    cases = {
        "swallowed": ("with contextlib.suppress(BaseException): open(ROOT / 'out.txt', 'a')", "app.py:15:"),
        "relative": ("open('uploads/a.pdf', 'r+')", "write uploads/a.pdf", 'add "uploads" to `writes`'),
        "low": ("os.open(ROOT / 'lock', os.O_CREAT)", 'add "lock" to `writes`'),
        "folder": ("os.makedirs(ROOT / 'var/cache')", "create the folder var"),
        "delete": ("os.remove(ROOT / 'uploads/a.pdf')", "delete uploads/a.pdf"),
        "tree": ("shutil.rmtree(ROOT / 'uploads', ignore_errors=True)", "delete uploads"),
        "away": (f"os.rename(ROOT / 'uploads/a.pdf', {str(tmp_path / 'a')!r})", "rename uploads/a.pdf"),
        "copy": ("shutil.copy(__file__, ROOT / 'uploads')", "write uploads/app.py"),
        "truncate": ("os.truncate(ROOT / 'uploads/a.pdf', 0)", "write uploads/a.pdf"),
        "touch": ("(ROOT / 'uploads/a.pdf').touch()", "change uploads/a.pdf"),
        "link": ("os.symlink('a.pdf', ROOT / 'uploads/b.pdf')", "write uploads/b.pdf"),
        "through_a_link": (f"open({str(tmp_path / 'link/a.pdf')!r}, 'w')", "write uploads/a.pdf"),
        "sibling": ("open(ROOT / 'uploads2', 'w')", "write uploads2"),
        "new_log": ("logging.FileHandler(ROOT / 'new.log')", "write new.log"),
    }
    assert_all_fail(box, cases, settings="writes = ['upload']")


def test_temporary_listed_and_harmless_writes_need_nothing(box):
    top = """
        LOG = logging.Logger("shop")
        LOG.addHandler(logging.FileHandler(ROOT / "shop.log", delay=True))
    """
    statements = {
        "fixture": "(self.given / 'a').mkdir(); (self.given / 'a/b').touch(); shutil.rmtree(self.given / 'a')",
        "temporary": "with tempfile.TemporaryDirectory() as folder: tempfile.TemporaryFile(dir=folder).close()",
        "null": "open(os.devnull, 'w').close()",
        "existing_folder": "os.makedirs(ROOT / 'fixtures', exist_ok=True)",
        "missing_file": "(ROOT / 'gone').unlink(missing_ok=True)",
        "listed": "os.makedirs(ROOT / 'var/cache'); (ROOT / 'var/cache/price').write_text('900')",
        "log": "LOG.warning('an order came'); LOG.handlers[0].close()",
        "bytecode": "import py_compile; py_compile.compile(__file__, doraise=True)",
    }
    settings, changes = "writes = ['var/cache']", ["shop.log", "var/cache/price"]
    assert_all_pass(box, statements, top=top, settings=settings, takes="tmp_path", changes=changes)


def test_pytests_own_folder_may_lie_in_the_project(box):
    statements = {"write": "(self.given / 'a').write_text('a')"}
    assert_all_pass(box, statements, "--basetemp=scratch", takes="tmp_path", process=True, changes=...)
    assert list(box.path.glob("scratch/*/a"))


def test_the_checkout_around_a_project_is_not_temporary(box):
    write_trials(box, {"up": "open(ROOT.parent / 'out.txt', 'w')"})
    (box.path / ".git").mkdir()
    (inner := box.path / "inner").mkdir()
    for name in ("app.py", "isplay.toml", "fixtures"):
        (box.path / name).rename(inner / name)
    box.pytest("inner", exits=1, says="out.txt, and was stopped")


@pytest.mark.parametrize(
    ("setting", "says"), [("writes = ['*.log']", "a path"), ("programs = ['git log']", "a program")]
)
def test_an_entry_that_could_never_match_is_an_error(box, setting, says):
    write_trials(box, {"a": "pass"}, settings=setting).pytest(exits=1, says=["isplay.toml:2:", f"isn't {says}"])


@pytest.fixture
def database(box):
    with closing(sqlite3.connect(box.path / "dev.db")) as db, db:
        db.execute("create table orders as select 1 as n")
    return box


SQL = """
    def sql(statement, *args, **kwargs):
        with contextlib.closing(sqlite3.connect(*args or [ROOT / "dev.db"], **kwargs)) as db, db:
            return db.execute(statement).fetchall()
    EARLY = sqlite3.connect(ROOT / "dev.db", isolation_level=None)
    EARLY.execute("delete from orders where n = ?", [0])
    __import__("atexit").register(EARLY.close)
"""


def test_an_sqlite_file_is_not_written(database):
    stopped = "write to the database dev.db"
    cases = {
        "insert": ("sql('insert into orders values (2)')", stopped, "a test database", 'add "dev.db" to `writes`'),
        "drop": ("with contextlib.suppress(sqlite3.Error): sql('drop table orders')", stopped),
        "version": ("sql('pragma user_version = 3')", stopped),
        "uri": ("sql('delete from orders', 'file:dev.db?mode=rw', uri=True)", stopped),
        "open_already": ("EARLY.execute('delete from orders where n = ?', [1])", stopped),
        "new": ("sqlite3.connect(ROOT / 'new.db')", "write to the database new.db"),
        "attached": ("sql(\"attach 'new.db' as other\")", "write to the database new.db"),
        "by_its_class": ("sqlite3.Connection(ROOT / 'dev.db')", stopped),
    }
    assert_all_fail(database, cases, top=SQL)


def test_an_sqlite_file_can_be_read(database):
    statements = {
        "select": "assert sql('select n from orders') == [(1,)]",
        "virtual": "assert sql(\"select value from json_each('[4]')\") == [(4,)]",
        "scratch_table": "sql('create temp table t as select * from orders')",
        "journal": "sql('pragma journal_mode = wal')",
        "memory": "sql('create table t(n)', ':memory:')",
        "temporary": "sql('create table t(n)', self.given / 'a.db')",
    }
    assert_all_pass(database, statements, top=SQL, takes="tmp_path")


def test_programs_are_not_started(box):
    cases = {
        "run": ("subprocess.run(['touch', 'ran'])", "start `touch`", 'add "touch" to `programs`', "app.py:15:"),
        "shell": ("subprocess.run('touch ran', shell=True)", "start `touch`"),
        "system": ("os.system('touch ran')", "start `touch`"),
        "behind_a_listed_one": ("os.system('echo a && touch ran')", "start `sh`"),
        "spawn": ("os.posix_spawnp('touch', ['touch', 'ran'], {})", "start `touch`"),
        "loop": ("return asyncio.create_subprocess_exec('touch', 'ran')", "start `touch`"),
        "python": ("subprocess.run([sys.executable, '-c', ''])", 'add "python" to `programs`'),
    }
    assert_all_fail(box, cases, settings="programs = ['echo']")


def test_listed_programs_and_the_standard_librarys_probes_start(box):
    box.write({"bin/tool": "#!/bin/sh\necho ok"}).path.joinpath("bin/tool").chmod(0o755)
    statements = {
        "name": "self.value = subprocess.check_output([shutil.which('echo'), 'ok'], text=True).strip()",
        "shell": "self.value = subprocess.getoutput('echo ok')",
        "path": "self.value = subprocess.getoutput('bin/tool')",
        "probe": "import ctypes.util, platform; ctypes.util.find_library('c'); platform.architecture()",
    }
    assert_all_pass(box, statements, settings="programs = ['echo', 'bin/tool']")
