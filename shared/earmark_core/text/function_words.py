"""Words that hold a sentence together and never name a sound.

Ordinary stop lists go too far for sounds: they drop "fire", "cry", "saw", "can", "up" and "down".
"""

FUNCTION_WORDS = {
    "english": """
        a about after again against all along also although am among an and another any are around
        as at be because been before being between both but by could did do does doing during each
        either etc every few for from further had has have having he her here hers herself him
        himself his how i if in into is isn't it its itself just may me might more most much must
        my neither no nor not of on once only onto or other others our ours own per quite rather
        same several shall she should since so some somebody someone something such than that the
        their theirs them themselves then there these they this those though through throughout
        thus to too toward towards until upon us various very via was we were what when where
        whether which while whilst who whom whose why will with within without would yet you your
        """,
    "french": """
        à au aux avec c ce ces cet cette d dans de depuis des du elle elles en entre est et il ils
        j l la le les leur leurs lui m mais même n ne on ou où par pas pendant plus pour puis qu
        que quelques qui s sa sans se ses sont sous sur t très un une vers y
        """,
    "german": """
        aber als am an auch auf aus bei beim bis das dass dem den der des die diese dieser dieses
        durch ein eine einem einen einer eines einige er es für gegen hat im in ins ist mit nach
        nicht noch ohne oder sehr sich sie sind über um und unter vom von vor während wie wird zu
        zum zur
        """,
    "spanish": """
        a al algunas algunos como con de del desde durante e el en entre es esta está están este
        hacia hasta la las le lo los mientras muy no o para pero por que se sin sobre son su sus
        un una unas uno unos y
        """,
    "italian": """
        a ad ai al all alla alle che con d da dal dalla degli dei del dell della delle di durante
        e è ed fra gli i il in l la le lo ma mentre molto nel nell nella non o per senza si sono
        su sul sulla tra un una uno
        """,
    "portuguese": """
        a à ao aos as com como da das de do dos durante e é em enquanto entre está mas muito na
        não nas no nos num numa o os ou para pela pelo por que se sem seu sobre sua um uma umas
        uns
        """,
    "dutch": """
        aan al als bij dat de deze die dit door een en er het in is maar met naar niet of om onder
        op over te tijdens tot uit van voor wordt zeer zich zijn zonder
        """,
    "swedish": "av de den det en ett för från i inte med medan mot och om på som till under vid är",
    "norwegian": "av de den det en er et for fra i ikke med mens mot og om på som til under ved",
    "danish": "af de den der det en er et for fra i ikke med mens mod og om på som til under ved",
    "finnish": "ei että ja joka kanssa kun mutta on ovat se sekä tai",
    "polish": "a do i jest na nad nie o od oraz po pod przez przy się w we z za ze",
    "russian": "а без в во для до за и из или к как на над не но о от по под при с со у что",  # noqa: RUF001
}
