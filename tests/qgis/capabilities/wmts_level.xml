<TileMatrix><ows:Identifier>{0}</ows:Identifier><ScaleDenominator>{1}</ScaleDenominator><TopLeftCorner>-{3} {3}</TopLeftCorner>
<TileWidth>256</TileWidth><TileHeight>256</TileHeight><MatrixWidth>{2}</MatrixWidth><MatrixHeight>{2}</MatrixHeight></TileMatrix>
