pawl 1 0000000000000001 00000116 15aa2cd405c3658e003c02e2b4cf726bb25fdc9144188673c99ab53cc3177a98
{"format":1,"device":"gw-1","chain":[{"authority":"acme","epoch":"59df7403f6379d46","root_keys":[{"kty":"OKP","crv":"Ed25519","x":"o5pwh8J2YNFnGnbz376tHQQ2zBpd16kuYEb51_wnsgI"}],"signing_keys":[{"kty":"OKP","crv":"Ed25519","x":"NbME5sdsx0GGYTK-ZasbiWooFNX52_ELcoM-WOir_BA"}]}]}
