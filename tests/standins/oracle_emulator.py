"""Serves Oracle's wire protocol on loopback: seerdb, over a PostgreSQL 16 that lives as long as this process.

usage: oracle_emulator.py POSTGRES_BIN_FOLDER

It prints the variables that aim the tests at it, and serves until it gets SIGTERM or its input ends.
"""

import datetime
import functools
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

DATABASE, USER, PASSWORD = "mirror", "evaluator", "emulator-only"

# seerdb expects the orafce extension. These are the parts of it that it needs to start.
SETUP = f"""
create schema oracle;
create domain oracle.date as timestamp(0);
create view oracle.dual as select 'X'::varchar as dummy;
create function oracle.to_date(text, text) returns oracle.date language sql stable
    as 'select to_timestamp($1, $2)::timestamp(0)';
create function oracle.nvl(anycompatible, anycompatible) returns anycompatible language sql immutable
    as 'select coalesce($1, $2)';
alter database {DATABASE} set check_function_bodies = off;
"""

# Oracle stores the named zone UTC as a region, where seerdb would store the offset 0. No real offset has seconds, so an
# offset of one second stands for the region here.
REGION_OFFSET = datetime.timedelta(seconds=1)
# These are the last two bytes of a time in that region, whose id is 5121.
REGION_BYTES = bytes([0x80 | 5121 >> 6, (5121 & 0x3F) << 2])
KEEP_THE_REGION = """
create or replace function from_tz(timestamp, text) returns ora_tstz language sql stable strict as $$
    select row(instant, case $2 when 'UTC' then 1 else extract(epoch from $1 - (instant at time zone 'UTC'))::int end)
        ::ora_tstz
    from (select case when $2 ~ '^[+-]' then $1 at time zone $2::interval else $1 at time zone $2 end) as t(instant) $$;
create or replace function ora_tstz_local(ora_tstz) returns timestamp language sql immutable strict as $$
    select (($1).utc at time zone 'UTC') + make_interval(secs => case ($1).off when 1 then 0 else ($1).off end) $$;
create or replace function to_char(ora_tstz, text) returns text language sql stable strict as $$
    select sys.ora_zone_text(
        ora_tstz_local($1), ($1).off, case ($1).off when 1 then replace($2, 'TZR', '"UTC"') else $2 end, 6) $$;
"""


def keep_named_zones() -> None:
    """Makes seerdb store and send the named zone UTC as Oracle does."""
    from seerdb.common import tns
    from seerdb.server.backends import postgres

    postgres._HELPER_FUNCTIONS_DDL += KEEP_THE_REGION
    encode = tns.encode_token_datetime

    def encode_with_region(time: datetime.datetime) -> bytes:
        encoded = bytes(encode(time))
        return encoded[:-2] + REGION_BYTES if time.utcoffset() == REGION_OFFSET else encoded

    tns.encode_token_datetime = encode_with_region


def survive_dropped_tables() -> None:
    """Changes two of seerdb's reads of the catalogue, which open every table and fail while a test drops its own."""
    from seerdb.server.backends.postgres import PostgresBackend

    read = PostgresBackend._catalog_read
    own = "pg_get_constraintdef(CASE WHEN c.conrelid = a.attrelid THEN c.oid END) ~"

    def read_own(backend: object, sql: str, *arguments: object, **options: object) -> object:
        if sql.startswith("SELECT a.attrelid, a.attnum"):
            sql = sql.replace("pg_get_constraintdef(c.oid) ~", own)
        if sql.startswith("SELECT column_name, data_type, data_length FROM all_tab_columns"):
            # This only refines the widths that describe an expression, and seerdb can do without it.
            return read(backend, "SELECT NULL, NULL, NULL WHERE FALSE")
        return read(backend, sql, *arguments, **options)

    PostgresBackend._catalog_read = read_own


def serve() -> None:
    """Runs seerdb, made to offer the 12c password verifier, which is the only one that the Rust driver knows."""
    from seerdb.common.crypto import VFR_12C_SHA2
    from seerdb.server import session

    session.make_challenge = functools.partial(session.make_challenge, verifier_type=VFR_12C_SHA2)
    vars(sys.modules[session.encode_challenge.__module__])["VFR_11G_SHA1"] = VFR_12C_SHA2
    open_query = session._Cursors.open_query

    # Oracle answers a query for a CLOB with its columns alone. With no row, seerdb ends the result there, and then
    # takes the driver's next message for a new query without binds.
    def keep_empty_result(cursors: object, sql: str, bind_types: object = (), columns: Sequence[object] = ()) -> int:
        if session._defers_inline_rows(columns):
            return int(session._Cursors.open(cursors, list(columns), [], sql=sql, bind_types=bind_types))
        return int(open_query(cursors, sql, bind_types, columns))

    encode = session.encode_query_response

    def defer_its_end(columns: Sequence[object], rows: Sequence[object], **options: object) -> bytes:
        more = options.pop("more", False) or (not rows and session._defers_inline_rows(columns))
        return bytes(encode(columns, rows, more=more, **options))

    session._Cursors.open_query, session.encode_query_response = keep_empty_result, defer_its_end
    from seerdb.server.backends import postgres

    # Its list of columns opens each table, which fails while another test is dropping one. This one reads only the
    # catalogue, and has only the two columns that the evaluator asks for.
    postgres._ORACLE_DICTIONARY_DDL = postgres._ORACLE_DICTIONARY_DDL.replace(
        "VIEW sys.user_tab_columns AS SELECT * FROM all_tab_cols WHERE owner=upper(current_schema());",
        "VIEW sys.user_tab_columns AS SELECT upper(c.relname) AS table_name, upper(a.attname) AS column_name "
        "FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid JOIN pg_namespace n ON n.oid = c.relnamespace "
        "WHERE n.nspname = current_schema() AND c.relkind = 'r' AND a.attnum > 0 AND NOT a.attisdropped;",
    )
    keep_named_zones()
    survive_dropped_tables()
    from seerdb.server.launcher import main as launch

    sys.exit(launch())


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait_for(port: int, server: subprocess.Popen[bytes]) -> None:
    while server.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    sys.exit("the emulator did not start")


def main(programs: Path) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    folder = Path(tempfile.mkdtemp(prefix="oracle-emulator-"))
    # PostgreSQL refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    if user:
        shutil.chown(folder, user)

    def run(program: str, *arguments: str) -> None:
        subprocess.run([programs / program, *arguments], user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    run("initdb", "-D", "data", "-U", "postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
    run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", f"-c listen_addresses='' -k {folder} -c fsync=off -N 300")
    try:
        connection = ("-h", str(folder), "-U", "postgres")
        run("createdb", *connection, DATABASE)
        run("psql", *connection, "-d", DATABASE, "-c", SETUP)
        port = free_port()
        options = ["--port", str(port), "--encryption", "accepted", "--log-level", "ERROR"]
        command = [sys.executable, __file__, *options, "postgres", f"host={folder} user=postgres dbname={DATABASE}"]
        environment = {**os.environ, "MIRROR_USERS": f"{USER}:{PASSWORD}"}
        with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
            try:
                wait_for(port, server)
                dsn = f"127.0.0.1:{port}/{DATABASE}"
                print(f"AF_TEST_ADB_DSN={dsn} AF_TEST_ADB_USER={USER} AF_TEST_ADB_PASSWORD={PASSWORD}", flush=True)
                sys.stdin.read()
            finally:
                server.kill()
    finally:
        run("pg_ctl", "stop", "-D", "data", "-m", "immediate")
        shutil.rmtree(folder)


if __name__ == "__main__":
    if sys.argv[1] == "--port":
        serve()
    main(Path(sys.argv[1]).resolve())
