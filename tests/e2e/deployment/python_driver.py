"""Reads every time in some tables with python-oracledb's thin driver, as the Python evaluator would.

usage: python_driver.py TABLE...

The ADB_* variables name the database. It prints how many times it read.
"""

import os
import sys

import oracledb

connection = oracledb.connect(
    user=os.environ["ADB_USER"], password=os.environ["ADB_PASSWORD"], dsn=os.environ["ADB_DSN"]
)
times = 0
with connection, connection.cursor() as cursor:
    for table in sys.argv[1:]:
        cursor.execute(f"SELECT * FROM {table} WHERE 1 = 0")
        for column in list(cursor.description):
            if column.type is oracledb.DB_TYPE_TIMESTAMP_TZ:
                cursor.execute(f"SELECT {column.name} FROM {table} WHERE {column.name} IS NOT NULL")
                times += len(cursor.fetchall())
print(times)
