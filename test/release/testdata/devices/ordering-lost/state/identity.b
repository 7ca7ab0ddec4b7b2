pawl 1 0000000000000001 00000116 2d936357613a29ddcbee5f8e32a896be0ec9b00c25ddd5cd61334fc0c8d69086
{"format":1,"device":"gw-1","chain":[{"authority":"acme","epoch":"2be293746f5f25a5","root_keys":[{"kty":"OKP","crv":"Ed25519","x":"EdgzFc_Vot0Lf8AxXum8XK7vi5HdNDQ6YOnYJkw3nLI"}],"signing_keys":[{"kty":"OKP","crv":"Ed25519","x":"2fpC9Nqi4uh161JZTfdwdJ8dkPLc3Iu17oFRti8SAn4"}]}]}
