"""The generator's question templates, keyed by task id."""

_BINARY_ANSWER_SUFFIX = " Answer 1 for yes and 0 for no."

QUESTION_TEMPLATES = {
    "lacks_part": (
        'Which word in {options} does not contain "{part}"?',
        'Two of the words {options} have "{part}" inside them. Give the other one.',
        'Look for "{part}" in each of {options}, and name the word where it is absent.',
    ),
    "most_distinct": (
        'Count "{first}" and "{second}" as one letter. Which word in {options} then has the most '
        "different letters?",
        'Which of {options} uses the widest range of letters, if every "{first}" is read as '
        '"{second}"?',
        'Turn each "{first}" into "{second}" in {options}. Give, as first written, the word that '
        "is left with the most distinct letters.",
    ),
    "exactly_once": (
        '"{part}" occurs once in "{example}". In which item of {options} does it also occur just '
        "once?",
        'Which phrase in {options} holds "{part}" one time, no more and no less?',
        'Pick the entry of {options} where "{part}" appears exactly once, as it does in '
        '"{example}".',
    ),
    "starts_with": (
        'Which word in {options} has "{letter}" as its first letter?',
        'One of {options} opens with the letter "{letter}". Name it.',
        'Go through {options} and give the word that begins with "{letter}".',
    ),
    "long_words": (
        'How many words in "{text}" are at least {length} letters long?',
        'Split "{text}" at its spaces and drop each word shorter than {length} letters. How many '
        "are left?",
        'Count the words of {length} or more letters in the line "{text}".',
    ),
    "digits": (
        'How many digits does "{text}" hold?',
        'Count the characters of "{text}" that are digits.',
        'The code "{text}" may mix letters and digits. How many of its characters are digits?',
    ),
    "letter_count": (
        'How often does "{letter}" appear in "{text}", in upper or lower case?',
        'Count every "{letter}" in "{text}", whatever its case.',
        'Put "{text}" in lower case. How many times does it then hold "{letter}"?',
    ),
    "distinct_letters": (
        'How many different letters make up "{text}", if case does not matter?',
        'Count the letters of "{text}" without repeats, taking capitals and small letters as one.',
        'Put "{text}" in lower case and remove repeated letters. How many letters remain?',
    ),
    "vowels": (
        'Count the vowels in "{text}".',
        'How many letters of "{text}" are a, e, i, o or u?',
        'Give the number of vowels that the string "{text}" contains.',
    ),
    "has_space": (
        'Does "{text}" contain a space?' + _BINARY_ANSWER_SUFFIX,
        'Give 1 if a blank appears anywhere in "{text}", and 0 if none does.',
        'Is "{text}" broken by a space?' + _BINARY_ANSWER_SUFFIX,
    ),
    "case_differs": (
        'Do "{first}" and "{second}" differ in their use of capitals?' + _BINARY_ANSWER_SUFFIX,
        'Give 1 if some letter has another case in "{first}" than in "{second}", and 0 if not.',
        'Compare the upper and lower case of "{first}" and "{second}". Do they differ?'
        + _BINARY_ANSWER_SUFFIX,
    ),
    "many_spaces": (
        'Are there over {limit} spaces in "{text}"?' + _BINARY_ANSWER_SUFFIX,
        'Count the spaces in "{text}". Give 1 if the count exceeds {limit}, and 0 if not.',
        'Is the number of blanks in "{text}" greater than {limit}?' + _BINARY_ANSWER_SUFFIX,
    ),
    "repeats_word": (
        'Does any word occur twice in "{text}"?' + _BINARY_ANSWER_SUFFIX,
        'Give 1 if "{text}" uses some word more than once, and 0 if all its words differ.',
        'Check "{text}" for duplicate words. Does it have one?' + _BINARY_ANSWER_SUFFIX,
    ),
    "spelling_differs": (
        'Treat "{one}" and "{other}" as the same letter. Are "{first}" and "{second}" still spelt '
        "differently?" + _BINARY_ANSWER_SUFFIX,
        'Replace every "{one}" by "{other}" in "{first}" and in "{second}". Give 1 if the results '
        "differ, and 0 if they match.",
        'Do "{first}" and "{second}" differ in any way but "{one}" standing for "{other}"?'
        + _BINARY_ANSWER_SUFFIX,
    ),
    "initials": (
        'Join the initials of the words in "{text}" into one lower-case word.',
        'Which string do the first letters of the words of "{text}" spell?',
        'Shorten each word of "{text}" to its first letter, and write the result without spaces.',
    ),
    "swap_first_two": (
        'Write "{text}" with its first and second letters exchanged.',
        'What does "{text}" become when its two opening letters trade places?',
        'Move the second letter of "{text}" to the front, and give the new word.',
    ),
    "replace_last": (
        'Write "{text}" with "{letter}" in place of its last letter.',
        'Drop the last letter of "{text}" and add "{letter}". Which word results?',
        'What does "{text}" become if its ending letter is changed to "{letter}"?',
    ),
    "capitalise": (
        'Write "{text}" with a capital first letter.',
        'What does "{text}" look like when only its opening letter is upper case?',
        'Make the first letter of "{text}" upper case, and leave the rest as it is.',
    ),
    "trade_initials": (
        "Let the two words in {words} trade their first letters, and give them as a list.",
        "Give the list {words} after each word has taken the other's initial.",
        "Exchange the opening letters of the pair {words}. Which list results?",
    ),
}
