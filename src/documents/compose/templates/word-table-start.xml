<w:tbl>
<w:tblPr>
  <w:tblStyle w:val="DataTable"/><w:tblW w:w="5000" w:type="pct"/>
  <w:tblLook w:val="0620" w:firstRow="1" w:noHBand="1" w:noVBand="1"/>
</w:tblPr>
<w:tblGrid>{grid}</w:tblGrid>
