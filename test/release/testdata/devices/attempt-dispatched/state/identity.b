pawl 1 0000000000000001 00000116 588e121f8262680ae1a3d47ca3565fcf8f31ba8a4c7c1900c9af667ba62252d1
{"format":1,"device":"gw-1","chain":[{"authority":"acme","epoch":"5255df0c0cc953cc","root_keys":[{"kty":"OKP","crv":"Ed25519","x":"_Mf-DFJEteiOWj-SpdZ4qx_V_GrXSDoJtExOhq1FU80"}],"signing_keys":[{"kty":"OKP","crv":"Ed25519","x":"tRn8ai0XS1TEwKYDiMIcfOQ87RDPIDk93Zw21F9IFzk"}]}]}
