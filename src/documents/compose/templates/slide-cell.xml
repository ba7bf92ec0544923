<a:tc>
  <a:txBody><a:bodyPr/><a:lstStyle/><a:p><a:pPr algn="{alignment}"/>{runs}</a:p></a:txBody>
  <a:tcPr>
    <a:lnL w="9525"><a:solidFill><a:srgbClr val="BFC7D5"/></a:solidFill></a:lnL>
    <a:lnR w="9525"><a:solidFill><a:srgbClr val="BFC7D5"/></a:solidFill></a:lnR>
    <a:lnT w="9525"><a:solidFill><a:srgbClr val="BFC7D5"/></a:solidFill></a:lnT>
    <a:lnB w="9525"><a:solidFill><a:srgbClr val="BFC7D5"/></a:solidFill></a:lnB>
    {fill}
  </a:tcPr>
</a:tc>
