pawl 1 0000000000000001 00000116 c04427028a6aa3b52fe94c65d7b613ea4b1fdca10d9843d3c98f8c1abea95ac0
{"format":1,"device":"gw-1","chain":[{"authority":"acme","epoch":"b7dd04b3cd24aca0","root_keys":[{"kty":"OKP","crv":"Ed25519","x":"NLlQB5yglBSaYOTUYhsRL6kcSvY9erYrs1vu2L1Kn2A"}],"signing_keys":[{"kty":"OKP","crv":"Ed25519","x":"Cx-xwcKBQutMtomgL7SrODF3SPAbKmlfJyp-r519Tkc"}]}]}
