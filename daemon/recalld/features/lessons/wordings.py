"""The English turns of phrase that tell a lasting wish from an order for the task in hand."""

import re


def _pattern(lines: str) -> re.Pattern[str]:
    """The lines are joined without their indentation. A space within one stands for itself."""
    return re.compile(re.sub(r"\n *", "", lines), re.IGNORECASE)


# Cutting a sentence into clauses, and a clause down to what it says.
CLAUSE_BREAK = _pattern(r"""
    (?:,| [-–—]+) (?!not\b|instead of\b|rather than\b)
    | (?=(?:and|but|then) (?:then |also |please |let'?s |just )?
        (?:don'?t|do|never|always|remember|make|use|add|open|create|commit|push|run|reply|respond
        |update|write|keep|merge|we|you)\b)
""")
FILLER = _pattern(r"""
    (?:(?:oh|ah|ok|okay|yes|yeah|yep|yup|no(?=[,.!]|$| (?:no|don|do|use|we|please|never|always))
        |nope|nah|hm+|ugh|so|and|but|also|then|now|great|cool|thanks|sorry|wait|actually|again|btw
        |just|please|pls|maybe|(?:note|important|reminder|rule)(?=:)|wrong|stop(?=[,.!]|$)|i think
        |i(?:'ve)? (?:already )?told you(?: before)?(?: to)?|(?:as|like) i said|let'?s(?! not)
        |(?:can|could|would|will) (?:you|we)(?! not)|i(?:'d like| want| need) you to
    )\b[\s,.:!-]*)*
""")
AFTERTHOUGHT = _pattern(r"(?:,? (?:please|pls|too|as well|again|thanks|then))*[\s.,;!?…\\]*$")
SOFT_DENIAL = _pattern(r"^(?:let'?s|can we|can you|could you) not\b")
POLITE_QUESTION = _pattern(r"(?:\w+,? ){0,3}(?:can|could|would|will) (?:you|we)\b")
CONDITION = _pattern(
    r"(?:when(?:ever)?|if (?:you|we)|for|in|on|before|after|(?:every|each) time)\b"
)
REASON = _pattern(r"\b(?:because|since|otherwise)\b|(?:,| [-–—]+) (?:it|they|that|too)\b")

# "Never push" orders. "Never mind", "never worked" and "always fails" do not.
_VERB = r"""
    (?!(?:mind|know|think|see|seen|been|had|got|understand|remember|worry|care|have|bother|get|like
    |the|a|\w+[^e\W]ed|\w+[^su\W]s)\b)\w"""
_HERE = r"(?:this|our) (?:repo|repository|project|code ?base)"
LASTING = _pattern(rf"""
    \b(?:from now on|going forward|from here on|as a (?:general )?rule)\b
    |^(?:in (?:the )?future|next time|for future reference)\b(?!,? \w+ (?:may|might|could|will))
    |^(?:remember|don'?t forget|do not forget)\b[:,]? (?!when|what|how|why)\w
    |^(?:whenever|every time|each time|any time) you\b
    |^(?:when(?:ever)?|before|after) (?:you|\w+ing)\b.{{3,80}}\b(?:always|never)\b
    |^(?:i |we )?(?:(?:always|generally|usually|really|much) )?prefer\b|^i (?:always|never) want\b
    |\b(?:our|the team'?s?) (?:convention|policy|rule|standard|style) is\b
    |^(?:in|for) {_HERE},? (?:we|use|always|never|don)|^{_HERE} (?:only )?(?:uses|requires)\b
    |\b(?:should|must|use|using|don'?t|never)\b.{{3,80}}
        \b(?:in {_HERE}\b|wherever (?:we can|possible))
    |\b(?:use|using|stick to) .{{3,40}} everywhere\b|^we (?:don'?t |only )?use .{{2,40}} here\b
    |^we only (?:do|use|support|allow|accept)\b
    |\bbefore (?:(?:you |we )?(?:commit|push|merg|releas|deploy)|(?:creat|open)ing an? (?:pr|pull))
        \w*,? (?:we|you) (?:should|must|(?:want|need|have) to)\b
    |^(?:(?:we|you) (?:should|must|(?:need|have) to) |make sure (?:to|you) )?run .{{3,60}}
        before (?:(?:every|each|any) |(?:you|we) (?:commit|push)|(?:committing|pushing|merging)\b)
    |^we \w+ .{{3,80}} (?:on purpose|intentionally|deliberately)\b
    |^use .{{3,60}} for (?:the |all )?(?:branch names?|commit messages?|pr titles?)\b
""")
ABSOLUTE = _pattern(rf"""
    (?:(?:we|you) (?:should |must )?|make sure (?:to|you) )?(?:always|never|don'?t ever) {_VERB}
""")
FORBIDDING = _pattern(rf"""
    (?:don'?t|do not|avoid|(?:let'?s|can we|can you|could you) not) {_VERB}|stop \w+ing\b
    |(?:we|you) (?:should not|shouldn'?t|must not|mustn'?t|(?:don'?t|do not) (?:use|allow))\b
    |(?:i|we) (?:don'?t|do not) want (?:you )?to\b
""")
DIRECTING = _pattern(r"""
    (?:we |(?:you|we) should )?(?:only )?use\b|make sure\b|(?:we|you) must\b|you (?:have|need) to\b
    |(?:run|put|write|name|keep)\b.{3,80}(?:, not\b|\binstead of\b|\brather than\b)
""")
CONTRAST = _pattern(r"(?:,| and|\w) not\b|\binstead of\b|\brather than\b")
TEAM_WAY = _pattern(r"we (?:only |don'?t |do not )?(?:use|allow)\b")
REBUKE = _pattern(r"(?:no|nope|wrong|stop)\b[,.! ]|.*\b(?:told you|(?:as|like) i said)\b")

FOR_THE_MOMENT = _pattern(r"""
    \b(?:yet|for now|right now|this time|today|tomorrow|(?:at|for) the moment|later|until
        |(?:don'?t|not) \w+ anything(?! (?:in|under|to|that)\b)
        |for (?:this|that)(?! repo| project| code)
        |(?:this|that) (?:branch|pr|commit|change|case|one|task|session|test|file|issue)
        |i guess|i wonder|not sure|probably|perhaps|might|in theory)\b
    |https?://|#\d|\b(?-i:[A-Z]{2,5})-\d\d+\b|\b(?:option|step|phase|task) \d
""")
POINTING = _pattern(rf"""
    \b(?:it|them|these|those|both|above|below|the same|the other)\b
    |\b(?!{_HERE})this\b|\bthat\W*$|\b(?:do|use|like) that\b
""")

# How the work is done and handed over, whatever is being built.
PRACTICE = _pattern(r"""
    (?<![\w-])(?:
        (?:commit|(?:force-)?push|amend|rebas|squash|stash|merg|deploy|releas|lint|mock|test)
            (?:e|es|s|t?ed|t?ing)?
        |branch(?:es)?|prs?|pull requests?|tickets?|issues?|comments?|changelog|change ?sets?|readme
        |docs|documentation|docstrings?|ci|sub-?agents?|review agents?|dependenc(?:y|ies)
        |migrations?|generated|by hand|manually|config|emojis?|spelling|tdd|sudo|git
    )(?![\w-])
""")
REQUEST = _pattern(r"""
    (?:do|make|add|write|create|give|open|use|run|update|keep|put|respond|reply|split|group|spawn
        |include|mention|ask|squash)\b
    |(?:commit|push|merge|log)[ ]
        (?:an?|the|each|every|in|on|to|with|as|after|before|when|once|first|\w+ly)\b
""")
NAMES_COMMAND = _pattern(r"\b(?:run|running|with|via|use) `([a-z][\w.-]* [^`]{2,60})`")
# What an agent could have done unasked, and in how many sessions the user must have asked. Tests
# and documentation are often a task of their own.
LEFT_OUT = (
    ("Add tests", 3, _pattern(r"(?:add|write|create) (?:an? |some |more )?(?:\w+ )?tests?\b")),
    ("Update the docs", 3, _pattern(r"update (?:the |our )?(?:docs|documentation|readme)\b")),
    ("Update the changelog", 2, _pattern(r"(?:update|add .{2,30} to) (?:the )?changelog\b")),
    ("Add a changeset", 2, _pattern(r"(?:add|write|create) (?:an? |the )?(?:new )?change ?set")),
)
# A request with no other words than these says what to do, and nothing of how.
CHORES = """
    commit push pull request pr merge rebase branch main master origin remote conflict resolve git
    github gh open review comment feedback address reply respond lint linter error test ci fail
    failure fix check change code issue description latest last local current state status run
    update read work far everything one two first second unit integration double see valid relevant
    tell show left start happen top based back summary readme md doc documentation file
"""
