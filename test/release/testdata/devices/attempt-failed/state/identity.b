pawl 1 0000000000000001 00000116 319c5a085c4cb6210c998aeae624da0dc507172fdf00185d3f5a50e4da4c6746
{"format":1,"device":"gw-1","chain":[{"authority":"acme","epoch":"8802c082f01e2ed5","root_keys":[{"kty":"OKP","crv":"Ed25519","x":"twyNCEutJB7J7asho05gzh0iUGos47hT7z3kR6cgMgM"}],"signing_keys":[{"kty":"OKP","crv":"Ed25519","x":"I4PGseEtOGXYfpSrIHB0_ZXlxfQyzhQRT8c7GY7pa08"}]}]}
