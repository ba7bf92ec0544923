<w:num w:numId="{id}">
  <w:abstractNumId w:val="1"/>
  <w:lvlOverride w:ilvl="{depth}"><w:startOverride w:val="{start}"/></w:lvlOverride>
</w:num>
