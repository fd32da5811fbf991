"""UNION ALLs whose arms differ in their types, their collations and where their rows are."""
from .columns import COLUMNS, SOUND, ZONES

# What an arm may give for each column. No two of them yield equal values that print differently.
_STAND_INS = {
    "id": ["id::smallint", "id::bigint"],
    "zone": ["zone::smallint"],
    "digits": ["digits::varchar(8)", 'digits COLLATE "C"'],
    "whole": ["small", "amount", "units"],
    "huge": ["whole", "edge"],
    "price": ["whole", "loose"],
    "ratio": ["single", "whole"],
    "word": ["code", "code", "title", "bytewise", 'code COLLATE "C"'],
    "at": ["wall", "day"],
}
UNION_COLUMNS = [column for column in COLUMNS if column.name in _STAND_INS]


def _rows(random, tables, partners, sound):
    """An arm's FROM and WHERE. Partners hold only sound rows."""
    table = f"{random.choice(tables)} own"
    partner = random.choice(partners)
    removing = [f"{table} JOIN {partner} other USING ({random.choice(['id', 'zone, id'])})",
                f"{table} WHERE {SOUND.format('own')}",
                f"{table} WHERE own.id IN (SELECT id FROM {partner})"]
    keeping = [table, table, table, f"{table} WHERE own.zone < {random.randint(1, ZONES)}",
               f"{table} WHERE own.word < 'a'"]
    return random.choice(removing if sound else removing + keeping)


def union(random, tables, partners, sound):
    """With `sound`, every arm removes the rows whose `digits` are no number."""
    arms = [[] for _ in range(random.choice([2, 2, 3]))]
    for name, stand_ins in _STAND_INS.items():
        # One arm keeps the column, so that the union's type suits the same expressions.
        given = [name, *(random.choice([name, *stand_ins]) for _ in arms[1:])]
        for arm, text in zip(arms, random.sample(given, len(given))):
            arm.append(f"own.{text} AS {name}")
    return " UNION ALL ".join(
        f"SELECT {', '.join(arm)} FROM {_rows(random, tables, partners, sound)}" for arm in arms)
