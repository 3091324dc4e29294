"""Patterns for the words that Clarity and LibreView translate, in lower case."""

CARBOHYDRATE = "carb|kohlenhydrat|glucid|hidrat|koolhydra|kolhydrat|kulhydrat|karbohydrat|węglowodan"
RAPID_ACTING = "fast|r[aá]pid|schnell|kurz|snel|snabb|hurtig|szybko"
LONG_ACTING = "long|lang|lång|lent[aeo]|depot|długo"
