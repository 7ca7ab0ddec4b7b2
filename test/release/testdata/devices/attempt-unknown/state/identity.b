pawl 1 0000000000000001 00000116 94d797dc27cef9850759c037de113323802c59d99c427fb867bf6713db551535
{"format":1,"device":"gw-1","chain":[{"authority":"acme","epoch":"774a9acbc26383fc","root_keys":[{"kty":"OKP","crv":"Ed25519","x":"a_04uC_frX-Zq9x0XerF8_1Ap_63zby8V-5pck099FA"}],"signing_keys":[{"kty":"OKP","crv":"Ed25519","x":"uwhF-ELE21cgMSiULDRkbButsk5cWtFbI7skz2afwOo"}]}]}
