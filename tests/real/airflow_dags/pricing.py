"""A helper, so that a traceback crosses two of the project's files."""


def total(row):
    try:
        return row["amount"]
    except KeyError as error:
        raise ValueError(f"row {row['id']} has no amount") from error
