"""The words and phrases that `analysis.py` looks for in a question."""

import calendar
import re

ENGLISH_FUNCTION_WORDS = frozenset(
    """the of what which who how many much is are was were for with and by each per from that there
    total average list show give count""".split()
)
# Frequent words of other languages that use the Latin alphabet, none of which is an English word.
FOREIGN_FUNCTION_WORDS = frozenset(
    """der das und wie ist von für welche viele gibt el los las del que qué cuál cuántos cuántas
    por es le les des est quel quelle combien pour il di della quanti quale è het een van wat
    hoeveel qual quantos da dos är vad hur ile jest ne kaç""".split()
)

HOW_MANY = re.compile(r"(?i)\bhow many (?:more |total )?(\w+)")
_MEASURE = (
    r"\w*(?:met(?:er|re)|lit(?:er|re)|gram)|[kcm][mgl]|inch(?:e)?|feet|yard|mile|pound|ounce|ton"
    r"|gallon|cup|hour|minute|second|degree|dollar|euro|percent"
)
# "How many litres" asks for a measurement, which need not be an integer.
HOW_MANY_ITEMS = re.compile(rf"(?i)\bhow many\b(?! (?:\w+ )?(?:{_MEASURE})s?\b)")
NON_INTEGER_COUNT = re.compile(
    r"(?i)\b(average|mean|median|times|typical\w*|days|weeks|months|years)\b"
)
WHICH = re.compile(
    r"(?i)^(?:\w+ )?(?:which(?! (?:is|was)\b)|who\b)(?: (?:of the )?(\w+(?: \w+)?))?"
)
OPPOSITES = re.compile(
    r"(?i)\b(above|over|more|higher|before|earlier|better)(/| or )(below|under|less|fewer|lower"
    r"|after|later|worse)\b|\b(more|fewer|higher|lower)\b(?!.*\bthan\b).* or "
)
NUMBERED_NOUNS = frozenset(
    "age day hour month number quarter round season week weekday year".split()
)
AUXILIARY_VERB = re.compile(r"(?i)\b(is|are|was|were|do|does|did|has|have|had)\b(?! you)")
OPEN_QUESTION = re.compile(
    r"(?i)\b(what|which|who|whom|whose|when|where|how|list|show|give|name|tell|find|count|sum"
    r"|return|add|calculate|compute|if)\b"
)
ALTERNATIVES = re.compile(r"(?i) or |[a-z]/[a-z]")
TRAILING_ALTERNATIVES = re.compile(r"(?i)^(which|who)\b.*[,:] [^,]+ or [^,]+\?$")
NEGATION = re.compile(
    r"(?i)(?:n['’]t|\b(?:no|not|never|without|missing|lack\w*|blank|empty|except|exclud\w+))\b"
)
ROW_POSITION = re.compile(
    r"(?i)\b((first|last|next|previous(ly)?)(?! (\d+ )?(quarter|half|month|year|week|day|name)s?\b)"
    r"|preced\w+|follow\w*|consecutive\w*|in a row|running"
    r"|cumulative|listed|(row|line|record|entry) (number )?-?\d+|\d+(st|nd|rd|th) (row|line|entry)"
    r"|(second|third|fourth|fifth)(?! (\w+est|most|least|best|quarter|half))"
    r"|(the|at|on) (top|bottom) (of|row|[a-z]+ (in|on|of))"
    r"|(before|after|above|below|prior to)(?! \W?\d| (the )?(average|mean|median|zero)))\b"
)
TIE_BREAK = re.compile(r"(?i)\b(ties?|tied|alphabetical\w*|any one)\b")
COLUMN_NAMES = re.compile(r"(?i)\b(columns?|headers?|headings?|fields?)\b")
_CALENDAR_NAMES = [*calendar.month_name[1:], *calendar.day_name]
TIME_PERIOD = re.compile(
    r"(?i)\b(\d{4}|[qh][1-4]|today|yesterday|quarter"
    r"|(this|last|past|next) (\w+ )?(day|week|month|year)s?"
    rf"|week(end|day)s?|{'|'.join(f'{name}s?|{name[:3]}' for name in _CALENDAR_NAMES)})\b"
)
TRAILING_SUBJECT = re.compile(
    r"(?i)\b(?:the|this|these|following) "
    r"(?:sentence|text|string|input|words?|phrase|paragraph|line|title|message)"
    r"(?: is| below)? ?:\s+([^:]{1,2000})$"
)
VARIABLE_QUANTITY = re.compile(
    r"(?i)(?<![a-z])(price|cost|rate|tax|vat|fee|fare|wage|salar(y|ie)|interest|discount|tip"
    r"|exchange|current|today)s?(?![a-z])"
)
MONEY = re.compile(r"[$€£¥₹]|\b[A-Z]{3}\b|(?i:\b(dollar|euro|yen|rupee|peso|franc)s?\b)")
COST = re.compile(r"(?i)\b(cost|price)s?\b")
STATED_TODAY = re.compile(r"(?i)\b(?:today|yesterday|tomorrow) (?:is|was) [^?\n]{0,50}?\b(\d{4})\b")
FRACTION = re.compile(r"(?<![\d./])(?:(\d{1,6}) )?(\d{1,3})/([1-9]\d{0,2})(?![\d/])")
# The start of a follow-up that rejects the previous answer.
REJECTION = re.compile(
    r"(?i)\W*(?:(?:no|nope|nein|non|não|nee|nej|nie|нет|wrong|incorrect|falsch)"
    r"\s*(?:[,:;!–—-]|\.(?!\s*(?-i:[a-z\d])))"
    r"|(?:that|this|it)(?:['’]s| is| was) (?:wrong|incorrect|not right|not correct)"
    r"|不对|不，|错了|いいえ|違)"
)
