<p:sp>
  <p:nvSpPr><p:cNvPr id="{id}" name="Text {id}"/><p:cNvSpPr txBox="{is_box}"/><p:nvPr>{placeholder}</p:nvPr></p:nvSpPr>
  <p:spPr>{geometry}</p:spPr>
  <p:txBody><a:bodyPr wrap="square" tIns="0" bIns="0"><a:normAutofit/></a:bodyPr><a:lstStyle/>{paragraphs}</p:txBody>
</p:sp>
