<WMS_Capabilities version="1.3.0" xmlns:xlink="http://www.w3.org/1999/xlink"><Capability><Request><GetMap><Format>image/png</Format>
<DCPType><HTTP><Get><OnlineResource xlink:href="{url}/wms?"/></Get></HTTP></DCPType></GetMap></Request><Layer><Name>ortho</Name><CRS>EPSG:32631</CRS>
<BoundingBox CRS="EPSG:32631" minx="499000" miny="4999000" maxx="501000" maxy="5001000"/></Layer></Capability></WMS_Capabilities>
