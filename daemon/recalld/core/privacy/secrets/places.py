"""Places that hold a secret without naming it: URLs, headers and well-known commands.

Each is an RE2 pattern whose group is the value, with the least grade that makes it a secret.
"""

from recalld.core.privacy.secrets.values import Grade

_QUOTE = r"""\\*["']?"""
_BARE = r"""[^\s"'`\\]"""
_ARGUMENT = rf"""(?:'([^'\n]+)'|"([^"\n]+)"|\\"([^"\\\n]+)|({_BARE}+))"""
# Other arguments of the same command.
_FURTHER = r"(?:[ \t](?:[^\n|;&]|\\\n)*?)??[ \t]"
_IN_URL = r"[\w%.~+/=-]"
_LITERAL = r"""\\*["']([^"'\\\n]+)\\*["']"""

PLACES = {
    r"""://[^\s:/@"'<>\[]*:([^\s/"'<>]+)@""": Grade.WORDS,
    # With a slash, it could also be a port and a path.
    r"""://[^\s:/@"'<>]*:((?:\d*[^\s\d/"'<>@:][^\s/"'<>@:]*)?/[^\s"'<>@:]*)@\w""": Grade.COMPLEX,
    r"://([\w%.~+=-]{16,})(?::(?:x-oauth-basic)?)?@": Grade.HEX,
    rf"\w:({_BARE}+)@(?:tcp|unix)\(": Grade.WORDS,
    rf"(?:\b(?:sqlplus|expdp|impdp) +|:thin:)\w+/({_BARE}+)@": Grade.WORDS,
    rf"[?&;](?i:sig|hmac|code|(?:x-amz-|x-goog-)?signature|jwt|sas)=({_IN_URL}{{16,}})": Grade.HEX,
    r"hooks\.slack\.com/(?:services|workflows|triggers)/([\w/+=-]{20,})": Grade.HARMLESS,
    r"(?:/(?i:web_?hooks?|incomingwebhook|hooks)/(?:[\w@-]+/){0,3}?|hc-ping\.com/)"
    r"([\w+=-]{20,}(?:/[\w-]{20,})*)": Grade.HEX,
    rf"(?i:authorization{_QUOTE}\s*[:=,]\s*{_QUOTE}(?:bearer|basic|token|bot|apikey|digest|ssws) +)"
    rf"({_IN_URL}{{8,}})": Grade.MIXED,
    rf"\b(?:curl|https?|xh){_FURTHER}(?:-[a-zA-Z]*[uUa] ?|--(?:proxy-)?user[ =]|--auth[ =])"
    rf"""{_QUOTE}[^\s:"']*:({_BARE}+)""": Grade.WORDS,
    rf"\b(?:mysql\w*|mariadb[\w-]*|7za?|unrar|rar){_FURTHER}-p{_ARGUMENT}": Grade.WORDS,
    rf"\bxfreerdp{_FURTHER}/p:{_ARGUMENT}": Grade.WORDS,
    rf"\bsshpass +-p *{_ARGUMENT}": Grade.WORDS,
    rf"\b(?:login|twine|mongo\w*|htpasswd){_FURTHER}-p +{_ARGUMENT}": Grade.MIXED,
    rf"\b(?:redis-cli|valkey-cli){_FURTHER}-a +{_ARGUMENT}": Grade.WORDS,
    rf"\b(?:sqlcmd|bcp|zip|unzip|mosquitto_[ps]ub|ipmitool){_FURTHER}-P *{_ARGUMENT}": Grade.MIXED,
    rf"\b(?:ldap[a-z]+|security add-[a-z-]+){_FURTHER}-w +{_ARGUMENT}": Grade.MIXED,
    rf"\bhtpasswd +-[a-zA-Z]*b[a-zA-Z]* +\S+ +\S+ +{_ARGUMENT}": Grade.MIXED,
    rf"""\becho +(?:-n +)?{_QUOTE}(?:\w+:)?({_BARE}+){_QUOTE} *\| *"""
    r"(?:sudo -S|(?:sudo )?chpasswd|\w+ (?:\w+ )?login|\w+ secret )": Grade.MIXED,
    rf"(?:ConvertTo-SecureString(?: +-String)?|rabbitmqctl +(?:add_user|change_password) +\S+"
    rf"|/user:\S+|(?:vault|cargo) +login) +{_ARGUMENT}": Grade.MIXED,
    rf"\b(?:smbclient|rpcclient|lftp){_FURTHER}-[uU] *"
    rf"{_QUOTE}[\w.\\/-]+[%,]({_BARE}+)": Grade.MIXED,
    rf"(?i:\bpassword +for +\S+ *= *){_LITERAL}": Grade.MIXED,
    rf"""(?i:name={_QUOTE}\w*(?:password|token|secret){_QUOTE})\r?\n\r?\n({_BARE}+)""": Grade.MIXED,
    rf"\bjwt\.(?:sign|verify|encode|decode)\([^\n()]*?, *{_LITERAL}": Grade.COMPLEX,
    rf"\b(?:getConnection|mysqli(?:_connect)?|PDO)\([^\s,]+, *[^\s,]+, *{_LITERAL}": Grade.MIXED,
    rf"(?i:\bidentified +(?:with +\w+ +)?by +){_ARGUMENT}": Grade.MIXED,
    rf"(?:(?i:basic_?auth|credentials?|\blogin|\bauth)(?: ?= ?)?\( *[^\s,()]+, *){_LITERAL}": (
        Grade.MIXED
    ),
    r"(?m:^[\w.*-]+:(?:\d{4,5}|\*):[\w*-]+:[\w-]+:(\S+)$)": Grade.MIXED,
    rf"({_BARE}+){_QUOTE} (?:is|as) (?:the|my|our|your) (?:\w+ )?(?:password|token|key)\b": (
        Grade.COMPLEX
    ),
}
# A cookie header lists any number of pairs, so these repeat the pattern for the first few.
PLACES |= {
    rf"""(?:(?i:cookie){_QUOTE}[:=, ] *| -b +["']){_QUOTE}(?:[^\s;"']+; *){{{earlier}}}"""
    rf"[\w.-]+=({_IN_URL}{{16,}})": Grade.HEX
    for earlier in range(6)
}
