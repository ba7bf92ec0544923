<w:lvl w:ilvl="{depth}">
  <w:start w:val="1"/><w:numFmt w:val="{format}"/><w:lvlText w:val="{text}"/><w:lvlJc w:val="left"/>
  <w:pPr><w:ind w:left="{left}" w:hanging="360"/></w:pPr>
</w:lvl>
