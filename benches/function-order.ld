SECTIONS { .text.used : { *(.text.main) } } INSERT BEFORE .text;
