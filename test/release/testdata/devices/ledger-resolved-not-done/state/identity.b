pawl 1 0000000000000001 00000116 0cea35ae840c7f2aa9e5c649342d96544f72814d0f0c8cf4f75c99de8aa03446
{"format":1,"device":"gw-1","chain":[{"authority":"acme","epoch":"e1e93766050876ad","root_keys":[{"kty":"OKP","crv":"Ed25519","x":"Fk-LzDQQ_ou7519zLyckkJobwAmHuH_t_q8rcF_4k_4"}],"signing_keys":[{"kty":"OKP","crv":"Ed25519","x":"hm19r49FTc2R4ibTXr-yZEam92TWJOtRGN5Rn1IATss"}]}]}
