"""Find the values of categorical columns, and tokenize questions against them."""

from titan_solver.tables.similarity import QuestionTokens, normalize_spelling
from titan_solver.tables.table import LoadedTable, Tables

MAX_CELL_LENGTH = 60
MAX_CATEGORY_LIST_LENGTH = 400
TOP_CATEGORY_COUNT = 4
_LIST_ITEM_OVERHEAD = len("'', ")


def list_categories(table: LoadedTable, column_name: str) -> list[str]:
    """Return the distinct strings of a categorical column, or an empty list for other columns.

    A text column is not categorical if its values are mostly unique or one is longer than
    `MAX_CELL_LENGTH`. If the full list exceeds `MAX_CATEGORY_LIST_LENGTH` characters, return only
    the most frequent values.
    """
    if table.columns[column_name].data_type != "text":
        return []
    text_counts = table.get_text_counts(column_name)
    is_mostly_unique = 2 * len(text_counts) > text_counts.total()
    if is_mostly_unique or max(map(len, text_counts), default=0) > MAX_CELL_LENGTH:
        return []
    if sum(len(text) + _LIST_ITEM_OVERHEAD for text in text_counts) <= MAX_CATEGORY_LIST_LENGTH:
        return sorted(text_counts)
    return [text for text, count in text_counts.most_common(TOP_CATEGORY_COUNT) if count > 1]


def tokenize_question(question: str, tables: Tables) -> QuestionTokens:
    """Tokenize `question`, with the column names and categories of `tables` as known terms."""

    def collect_known_spellings() -> set[str]:
        terms = []
        for table_name, column_name in tables.column_refs:
            terms += [column_name, *list_categories(tables[table_name], column_name)]
        return set(map(normalize_spelling, terms))

    return QuestionTokens(question, tables.get_or_compute(QuestionTokens, collect_known_spellings))
