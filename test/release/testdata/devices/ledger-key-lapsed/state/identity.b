pawl 1 0000000000000001 00000116 720f7689ee631d21fa7b46502c6eea8dc80d1eb53c6059295d4f2f2072288cae
{"format":1,"device":"gw-1","chain":[{"authority":"acme","epoch":"ae5d88ecacc356df","root_keys":[{"kty":"OKP","crv":"Ed25519","x":"14qEwQpFmtOAUDkoTDG_0R7e85EsjVTZxq-tHNo96kk"}],"signing_keys":[{"kty":"OKP","crv":"Ed25519","x":"UpK1quyPe6vAiVW5aXZo1kW-ZxuX24OSnGlI9V5JQOs"}]}]}
