<Capabilities xmlns="http://www.opengis.net/wmts/1.0" xmlns:ows="http://www.opengis.net/ows/1.1" version="1.0.0"><Contents><Layer>
<ows:Identifier>ortho</ows:Identifier><ows:WGS84BoundingBox><ows:LowerCorner>2.9 45.1</ows:LowerCorner><ows:UpperCorner>3.1 45.2</ows:UpperCorner></ows:WGS84BoundingBox>
<Style isDefault="true"><ows:Identifier>plain</ows:Identifier></Style><Format>image/png</Format>
<Dimension><ows:Identifier>Time</ows:Identifier><Default>2020-06-01</Default><Value>2020-06-01</Value><Value>2026-06-01</Value></Dimension>
<TileMatrixSetLink><TileMatrixSet>web</TileMatrixSet></TileMatrixSetLink>
<ResourceURL format="image/png" resourceType="tile" template="{url}/good/{{TileMatrix}}/{{TileCol}}/{{TileRow}}.png?time={{Time}}"/></Layer>
<TileMatrixSet><ows:Identifier>web</ows:Identifier><ows:SupportedCRS>EPSG:3857</ows:SupportedCRS>{levels}</TileMatrixSet></Contents></Capabilities>
