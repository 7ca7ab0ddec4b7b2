pawl 1 0000000000000001 00000116 dcca07af43de206e4dc0b15c5195097682b1e8a837c029c2baf5b0fc52f2c2af
{"format":1,"device":"gw-1","chain":[{"authority":"acme","epoch":"556b04290ce40b5f","root_keys":[{"kty":"OKP","crv":"Ed25519","x":"R4phkaqyjlb7xkU38sv7Q7wxRmo4QV-qYpciaJhwTqA"}],"signing_keys":[{"kty":"OKP","crv":"Ed25519","x":"pzpnd-O5pFkOQU7xTfm7cKPmmdiVIT-TRLq7DP5T-Oo"}]}]}
