"""Patterns for the lines with which mail clients mark quoted text and signatures."""

import re

_FORWARD_TITLES = (
    "forwarded message|forwarded by .{0,120}?|forwarded message from .{0,120}?"
    "|weitergeleitete nachricht|message transféré|mensaje reenviado|messaggio inoltrato"
    "|mensagem encaminhada|doorgestuurd bericht|vidarebefordrat meddelande"
    "|przekazana wiadomość|пересылаемое сообщение|пересланное сообщение|转发的?邮件|転送メッセージ"
)
_REPLY_TITLES = (
    "original message|original e-?mail|original appointment|reply message"
    "|ursprüngliche nachricht|original-?nachricht|message d['’]origine|message original"
    "|mensaje original|messaggio originale|mensagem original|oorspronkelijk bericht"
    "|oprindelig meddelelse|ursprungligt meddelande|oryginalna wiadomość|исходное сообщение"
    "|原始邮件|邮件原件|原始郵件|元のメッセージ"
)
_DASH = "[-‐–—_=]"
_SPACE = "[ \t\xa0]"

FORWARD_SEPARATOR = re.compile(
    rf"\s*(?:{_DASH}{{2,}}\s*(?:{_FORWARD_TITLES})\s*{_DASH}*"
    r"|(?:begin forwarded message|anfang der weitergeleiteten nachricht|début du message "
    r"(?:réexpédié|transféré)|inicio del mensaje reenviado|inizio messaggio inoltrato"
    r"|begin doorgestuurd bericht|início da mensagem reencaminhada)\s*:)\s*$",
    re.I,
)
FORWARD_END = re.compile(rf"\s*{_DASH}{{2,}}\s*end (?:of )?forwarded message", re.I)
REPLY_SEPARATOR = re.compile(rf"\s*{_DASH}{{2,}}\s*(?:{_REPLY_TITLES})\s*{_DASH}*\s*$", re.I)
# Finds either separator in a whole text. Its literal prefix makes the search fast.
SEPARATOR_TITLE = re.compile(rf"-- ?(?i:{_FORWARD_TITLES}|{_REPLY_TITLES})")
RULE = re.compile(rf"\s*{_DASH}{{10,}}\s*$")
# Where a message whose line breaks were lost, as in many exported tables, starts to quote.
INLINE_QUOTE_START = re.compile(
    r"-{3,5} ?(?:Original Message ?---|(?P<forward>Forwarded (?:[Mm]essage ?---|by )))"
    r"|On (?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|[A-Z][a-z]{2} \d|\d)"
    r"[^<>\n]{4,100}<[^<>@]{1,99}@[^<>]{1,99}>,? wrote:"
    r"|From: [^\n]{1,120}? Sent: [^\n]{0,40}\d:\d\d[^\n]{0,20}? To: "
)

# ">" before a space, letter or quotation mark; not as in ">_<" or ">50".
QUOTED_LINE = re.compile(rf"{_SPACE}{{0,4}}(?:>|&gt;)+(?:\s|$|[^\W\d_]{{2}}|[AI] |[\"“‘«(\[])")
QUOTE_PREFIX = re.compile(rf"^(?:{_SPACE}*(?:>|&gt;))+{_SPACE}*", re.M)
RETWEET = re.compile(r"(?<![\w@#])(?:RT|MT)(?::? ?@\w{1,30}:| @\w{1,30}\b)")

# The parts of an attribution, such as "On Mon, 4 Mar 2024 at 18:02, X <x@example.org> wrote:".
ATTRIBUTION_VERB = re.compile(
    r"\b(?:wrote|writes|schrieb|a écrit|escribió|ha scritto|escreveu|schreef|geschreven|skrev"
    r"|kirjoitti|napisał|pisze|napsal|yazdı|írta|написал|пишет|έγραψε|כתב|كتب|quoting|zitat von)"
    r"|写道|寫道|書きました|のメール|작성",
    re.I,
)
ATTRIBUTION_START = re.compile(
    r"[\W_]*(?:(?:On|Am|Le|El|Il|Op|Em|Den|På|Dne|W dniu|At|In article|In message|Στις)\s"
    r"|[在於]|\d|\w{2,3}\.?, \d)"
)
ADDRESS = re.compile(r"[\w.+-]@[\w-]+\.\w")
DATE = re.compile(r"(?<!\d)(?:(?:19|20)\d\d(?!\d)|\d\d?[/.-]\d\d?[/.-]\d\d)")
TIME = re.compile(r"(?<![\d.])\d\d?[:.h]\d\d(?!\d|\.\d\d\d)")

HEADER_FIELD = re.compile(
    r"\s*\**(?:(?P<sender>from|von|de|da|van|från|fra|od|от|от кого|发件人|寄件者|差出人|보낸 사람)"
    r"|(?P<date>sent|date|gesendet|datum|envoyé|enviad[oa](?: el| em)?|fecha|data|inviato"
    r"|verzonden|skickat|sendt|wysłano|отправлено|дата|发送时间|日期|送信日時|보낸 날짜)"
    r"|(?P<recipient>to|an|à|a|para|aan|till|til|do|кому|收件人|收件者|宛先|받는 사람)"
    r"|(?P<subject>subject|betreff|objet|asunto|assunto|oggetto|onderwerp|ämne|emne|temat|тема"
    r"|主题|主旨|件名|제목)"
    r"|(?P<copy>b?cc|reply-to|importance|attachments))\**\s?[:：]",
    re.I,
)

SIGNATURE_DELIMITER = re.compile(r"\s*(?:-{2,}|_{2,}|—)\s*$")
STANDARD_SIGNATURE_DELIMITER = re.compile("--[ \xa0]\r?\n")  # RFC 3676, section 4.3
CLOSING = re.compile(
    r"\s*(?:(?:with )?(?:(?:all the |very )?best|kind(?:est)?|warm(?:est)?|many) ?"
    r"(?:regards|wishes|thanks)?|regards|thanks(?: again| (?:and|&) regards)?|thank you|cheers"
    r"|(?:yours )?(?:sincerely|faithfully|truly)(?: yours)?|yours|respectfully|warmly"
    r"|(?:mit )?(?:freundlichen?|besten?|viele|liebe) grü(?:ß|ss)en?|(?:bien )?cordialement"
    r"|(?:un )?saludos?|atentamente|atenciosamente|cordiali saluti|met vriendelijke groet(?:en)?"
    r"|с уважением)\s*+[,.!]?\s*$",
    re.I,
)
CONTACT_DETAIL = re.compile(
    rf"{ADDRESS.pattern}|https?://|www\.|\+\d[\d ().-]{{7}}|\d{{3}}\)?[ .-]\d{{3}}[ .-]\d{{4}}"
    r"|\b0\d{2,4}[ /-]\d{3}|(?i:\b(?:tel|phone|fax|mobile|cell)\b\W{1,4}\d)"
)
_DEVICE = (
    r"(?:iPhone|iPad|Android|BlackBerry|Samsung|Galaxy|Huawei|Outlook|Windows|Yahoo|Gmail|AOL"
    r"|Proton ?Mail|K-9|T-Mobile|Verizon|smartphone|mobile|phone|tablet)"
)
DEVICE_SIGNATURE = re.compile(
    r"(?:(?:Sent (?:from|via|with|using)|Get(?= Outlook for)|Envoyé (?:de|depuis)"
    rf"|Enviado (?:desde|do|de)|Inviato da|Verstuurd vanaf|Отправлено (?:с|из)) .{{0,30}}{_DEVICE}"
    rf"|Von meinem {_DEVICE}|发自我的 ?{_DEVICE})[^\n]{{0,70}}\s*$"
)
# The start of a paragraph that a server appends: a legal notice or a mailing list's footer.
FOOTER = re.compile(
    r"[\W_]*(?:(?:confidentiality (?:notice|note|statement)|disclaimer|notice|important)\s*:"
    r"|(?:this|the information (?:contained )?in this|the contents? of this) "
    r"(?:e-?mail|message|communication|transmission))"
    r"(?=.{0,300}\b(?:confidential|privileged))(?=.{0,600}\b(?:recipient|addressee|in error"
    r"|intended (?:solely|only)))"
    r"|[\W_]*(?:\S+ mailing list\s+\S+@|you received this message because you are subscribed"
    r"|to unsubscribe(?: from this|,| send)|please consider the environment before printing)",
    re.I | re.S,
)

MARKDOWN_BLOCK = re.compile(r"^(?:#{1,6} \S|```|~~~|={3,}$|\|? ?:?-{3,}:? ?\|)|\A---\n\w+:", re.M)
MARKDOWN_INLINE = re.compile(r"\*\*\w[^*\n]{0,200}\*\*|\]\([^\s()]{1,500}\)|`\w[^`\n]{0,80}`")
