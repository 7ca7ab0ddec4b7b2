pawl 1 0000000000000001 00000116 25747d6d0a6074e019be5f1cb0e624f01a229f580f7718a838822f0b80fbedb7
{"format":1,"device":"gw-1","chain":[{"authority":"acme","epoch":"e128759bc0a9c180","root_keys":[{"kty":"OKP","crv":"Ed25519","x":"cKMX_WQ8rfrtCQatfI5GyUscoJbkdmBljk21geL64wA"}],"signing_keys":[{"kty":"OKP","crv":"Ed25519","x":"IFLTpQuASpq-QTgMyLG0qrBxG4on2bRrfNkqOA48Y7g"}]}]}
