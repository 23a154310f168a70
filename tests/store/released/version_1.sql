-- Synthetic. Written by tests/store/sample.py.
BEGIN TRANSACTION;
CREATE TABLE guarita_admin_tokens (
	hash TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	PRIMARY KEY (hash)
);
INSERT INTO "guarita_admin_tokens" VALUES('88916f2849e03b59340348de4b2d51903597207411b8fa9e618c18ab10b1a4a8',1.7989188782921776772e+09);
CREATE TABLE guarita_confirmations (
	id TEXT NOT NULL, 
	flow TEXT NOT NULL, 
	action TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	principal TEXT NOT NULL, 
	approver TEXT, 
	state TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	expires DOUBLE, 
	keep_until DOUBLE NOT NULL, 
	record TEXT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE guarita_console_sessions (
	hash TEXT NOT NULL, 
	admin TEXT NOT NULL, 
	expires DOUBLE NOT NULL, 
	PRIMARY KEY (hash)
);
CREATE TABLE guarita_counters (
	name TEXT NOT NULL, 
	value BIGINT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "guarita_counters" VALUES('keys',3);
INSERT INTO "guarita_counters" VALUES('rollups',12);
CREATE TABLE guarita_effects (
	id TEXT NOT NULL, 
	action TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	flow TEXT NOT NULL, 
	tenant TEXT, 
	principal TEXT, 
	state TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	lease_until DOUBLE NOT NULL, 
	keep_until DOUBLE, 
	record TEXT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE guarita_holders (
	id TEXT NOT NULL, 
	beat BIGINT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE guarita_holds (
	id TEXT NOT NULL, 
	key_id TEXT NOT NULL, 
	holder TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	endpoint TEXT NOT NULL, 
	model TEXT NOT NULL, 
	provider TEXT NOT NULL, 
	amount BIGINT NOT NULL, 
	PRIMARY KEY (id)
)
 WITHOUT ROWID

;
CREATE TABLE guarita_keys (
	id TEXT NOT NULL, 
	hash TEXT NOT NULL, 
	name TEXT NOT NULL, 
	label TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	budget TEXT, 
	period TEXT NOT NULL, 
	rate_limit INTEGER, 
	models TEXT, 
	expires DOUBLE, 
	revoked DOUBLE, 
	version BIGINT NOT NULL, 
	PRIMARY KEY (id), 
	UNIQUE (hash)
);
INSERT INTO "guarita_keys" VALUES('key-76a31e42cec2','76033c4b2b8424ad469119724d567304a67e98aa5ebc289839d24d2edd2a6639','tests','sk-guarita-0fb...0a0',1.79891887809581899645e+09,NULL,'total',NULL,NULL,NULL,NULL,1);
INSERT INTO "guarita_keys" VALUES('key-66137be8db04','420ae574318f97b1559196c8febaa370e764454bc919e0a831c5d3ce98c8808f','sample','sk-guarita-c28...6a5',1.79891887828872275353e+09,'50000000000000','total',600,NULL,NULL,NULL,2);
CREATE TABLE guarita_leases (
	key_id TEXT NOT NULL, 
	holder TEXT NOT NULL, 
	amount TEXT NOT NULL, 
	wanting INTEGER NOT NULL, 
	PRIMARY KEY (key_id, holder)
);
CREATE TABLE guarita_ledger (
	seq INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	key_id TEXT NOT NULL, 
	ended BIGINT NOT NULL, 
	model TEXT NOT NULL, 
	provider TEXT NOT NULL, 
	status INTEGER NOT NULL, 
	cost BIGINT, 
	estimated INTEGER NOT NULL, 
	prompt_tokens BIGINT NOT NULL, 
	completion_tokens BIGINT NOT NULL, 
	cached_tokens BIGINT NOT NULL, 
	reasoning_tokens BIGINT NOT NULL, 
	latency_ms BIGINT, 
	calls INTEGER NOT NULL, 
	invalid_calls INTEGER NOT NULL, 
	record TEXT NOT NULL, 
	PRIMARY KEY (seq), 
	UNIQUE (id)
);
INSERT INTO "guarita_ledger" VALUES(1,'gen-06641b70b9124a7225781b9628ceed','key-66137be8db04',1798918878,'sample/openai','openai',200,522000000,0,94,16,0,4,26,1,0,'{"id":"gen-06641b70b9124a7225781b9628ceed","created":1798918878.335596,"model":"sample/openai","streamed":false,"provider":"openai","status":200,"error":null,"finish_reason":"tool_calls","native_finish_reason":"completed","tokens":{"prompt":94,"completion":16,"reasoning":4},"cost":522000000,"estimated":false,"latency_ms":26,"duration_ms":32,"attempts":[{"endpoint":"sample/openai@openai","model":"sample/openai","provider":"openai","status":503,"error":"provider_overloaded","duration_ms":3},{"endpoint":"sample/openai@openai","model":"sample/openai","provider":"openai","status":200,"tokens":{"prompt":94,"completion":16,"reasoning":4},"cost":522000000,"latency_ms":2,"duration_ms":3,"verdicts":["valid"],"upstream_id":"resp_2564d79c4d7ea1888ab54deab429306c694941621e05d542"}],"changes":[{"kind":"dropped_parameter","where":"top_a","detail":"the endpoint does not support it"},{"kind":"renamed_tool","where":"order.status","detail":"sent as `order_status_2f43e5`"}]}');
INSERT INTO "guarita_ledger" VALUES(2,'gen-06641b70b9c17ab9159298f132c09c','key-66137be8db04',1798918878,'sample/openai','openai',200,957000000,0,264,11,0,7,2,0,0,'{"id":"gen-06641b70b9c17ab9159298f132c09c","created":1798918878.3804274,"model":"sample/openai","streamed":true,"provider":"openai","status":200,"error":null,"finish_reason":"stop","native_finish_reason":"completed","tokens":{"prompt":264,"completion":11,"reasoning":7},"cost":957000000,"estimated":false,"latency_ms":2,"duration_ms":29,"attempts":[{"endpoint":"sample/openai@openai","model":"sample/openai","provider":"openai","status":200,"tokens":{"prompt":264,"completion":11,"reasoning":7},"cost":957000000,"latency_ms":2,"duration_ms":29,"upstream_id":"resp_62288810f2c2052a00038ccb396f784593bd80bf524629cd"}],"changes":[{"kind":"renamed_tool","where":"order.status","detail":"sent as `order_status_2f43e5`"}]}');
INSERT INTO "guarita_ledger" VALUES(3,'gen-06641b70ba731a7ef9e88e85a48f4b','key-66137be8db04',1798918878,'sample/anthropic','anthropic',200,525000000,0,95,16,0,4,16,1,0,'{"id":"gen-06641b70ba731a7ef9e88e85a48f4b","created":1798918878.4258938,"model":"sample/anthropic","streamed":false,"provider":"anthropic","status":200,"error":null,"finish_reason":"tool_calls","native_finish_reason":"tool_use","tokens":{"prompt":95,"completion":16,"reasoning":4},"cost":525000000,"estimated":false,"latency_ms":16,"duration_ms":17,"attempts":[{"endpoint":"sample/anthropic@anthropic","model":"sample/anthropic","provider":"anthropic","status":503,"error":"provider_overloaded","duration_ms":2},{"endpoint":"sample/anthropic@anthropic","model":"sample/anthropic","provider":"anthropic","status":200,"tokens":{"prompt":95,"completion":16,"reasoning":4},"cost":525000000,"latency_ms":2,"duration_ms":2,"verdicts":["valid"],"upstream_id":"msg_01hP2XwIZA1IzIjYxSlrPrqR"}],"changes":[{"kind":"dropped_parameter","where":"top_a","detail":"the endpoint does not support it"},{"kind":"renamed_tool","where":"order.status","detail":"sent as `order_status_2f43e5`"}]}');
INSERT INTO "guarita_ledger" VALUES(4,'gen-06641b70bac5743991789e015b6475','key-66137be8db04',1798918878,'sample/anthropic','anthropic',200,828000000,0,221,11,0,7,2,0,0,'{"id":"gen-06641b70bac5743991789e015b6475","created":1798918878.4469774,"model":"sample/anthropic","streamed":true,"provider":"anthropic","status":200,"error":null,"finish_reason":"stop","native_finish_reason":"end_turn","tokens":{"prompt":221,"completion":11,"reasoning":7},"cost":828000000,"estimated":false,"latency_ms":2,"duration_ms":7,"attempts":[{"endpoint":"sample/anthropic@anthropic","model":"sample/anthropic","provider":"anthropic","status":200,"tokens":{"prompt":221,"completion":11,"reasoning":7},"cost":828000000,"latency_ms":2,"duration_ms":6,"upstream_id":"msg_01Pco0x0XAgBEo0slej2PnYv"}],"changes":[{"kind":"renamed_tool","where":"order.status","detail":"sent as `order_status_2f43e5`"}]}');
INSERT INTO "guarita_ledger" VALUES(5,'gen-06641b70bb102d4286692de2451ba8','key-66137be8db04',1798918878,'sample/google','google',200,486000000,0,92,14,0,4,15,1,0,'{"id":"gen-06641b70bb102d4286692de2451ba8","created":1798918878.4661045,"model":"sample/google","streamed":false,"provider":"google","status":200,"error":null,"finish_reason":"tool_calls","native_finish_reason":"STOP","tokens":{"prompt":92,"completion":14,"reasoning":4},"cost":486000000,"estimated":false,"latency_ms":15,"duration_ms":16,"attempts":[{"endpoint":"sample/google@google","model":"sample/google","provider":"google","status":503,"error":"provider_overloaded","duration_ms":2},{"endpoint":"sample/google@google","model":"sample/google","provider":"google","status":200,"tokens":{"prompt":92,"completion":14,"reasoning":4},"cost":486000000,"latency_ms":2,"duration_ms":2,"verdicts":["valid"],"upstream_id":"ZWAD9F7p07pDHDgEvCU0d6"}],"changes":[{"kind":"dropped_parameter","where":"top_a","detail":"the endpoint does not support it"}]}');
INSERT INTO "guarita_ledger" VALUES(6,'gen-06641b70bb5b510bc1d1cebd03bf28','key-66137be8db04',1798918878,'sample/google','google',200,723000000,0,186,11,0,7,1,0,0,'{"id":"gen-06641b70bb5b510bc1d1cebd03bf28","created":1798918878.4853365,"model":"sample/google","streamed":true,"provider":"google","status":200,"error":null,"finish_reason":"stop","native_finish_reason":"STOP","tokens":{"prompt":186,"completion":11,"reasoning":7},"cost":723000000,"estimated":false,"latency_ms":1,"duration_ms":4,"attempts":[{"endpoint":"sample/google@google","model":"sample/google","provider":"google","status":200,"tokens":{"prompt":186,"completion":11,"reasoning":7},"cost":723000000,"latency_ms":1,"duration_ms":4,"upstream_id":"5T0v1xKERC6Lb5g2OU7kmf"}],"changes":[]}');
INSERT INTO "guarita_ledger" VALUES(7,'gen-06641b70bb956f3d85c4dcf8e34f68','key-66137be8db04',1798918878,'sample/mistral','mistral',200,489000000,0,83,16,0,0,13,1,0,'{"id":"gen-06641b70bb956f3d85c4dcf8e34f68","created":1798918878.5002177,"model":"sample/mistral","streamed":false,"provider":"mistral","status":200,"error":null,"finish_reason":"tool_calls","native_finish_reason":"tool_calls","tokens":{"prompt":83,"completion":16},"cost":489000000,"estimated":false,"latency_ms":13,"duration_ms":15,"attempts":[{"endpoint":"sample/mistral@mistral","model":"sample/mistral","provider":"mistral","status":503,"error":"provider_overloaded","duration_ms":1},{"endpoint":"sample/mistral@mistral","model":"sample/mistral","provider":"mistral","status":200,"tokens":{"prompt":83,"completion":16},"cost":489000000,"latency_ms":1,"duration_ms":1,"verdicts":["valid"],"upstream_id":"chatcmpl-5GupTQ2JWflplxCz1KvLbaiEcBG9n"}],"changes":[{"kind":"dropped_parameter","where":"top_a","detail":"the endpoint does not support it"},{"kind":"renamed_tool","where":"order.status","detail":"sent as `order_status_2f43e5`"}]}');
INSERT INTO "guarita_ledger" VALUES(8,'gen-06641b70bbdc2547155b25bf5c5ef1','key-66137be8db04',1798918878,'sample/mistral','mistral',200,684000000,0,173,11,0,0,1,0,0,'{"id":"gen-06641b70bbdc2547155b25bf5c5ef1","created":1798918878.5183182,"model":"sample/mistral","streamed":true,"provider":"mistral","status":200,"error":null,"finish_reason":"stop","native_finish_reason":"stop","tokens":{"prompt":173,"completion":11},"cost":684000000,"estimated":false,"latency_ms":1,"duration_ms":5,"attempts":[{"endpoint":"sample/mistral@mistral","model":"sample/mistral","provider":"mistral","status":200,"tokens":{"prompt":173,"completion":11},"cost":684000000,"latency_ms":1,"duration_ms":4,"upstream_id":"chatcmpl-RzJC92g16tWLokOu58EJCLCxhmGF8"}],"changes":[{"kind":"renamed_tool","where":"order.status","detail":"sent as `order_status_2f43e5`"}]}');
INSERT INTO "guarita_ledger" VALUES(9,'gen-06641b70bc12eda935450d8b81d877','key-66137be8db04',1798918878,'sample/deepseek','deepseek',200,507000000,0,89,16,0,4,14,1,0,'{"id":"gen-06641b70bc12eda935450d8b81d877","created":1798918878.5323443,"model":"sample/deepseek","streamed":false,"provider":"deepseek","status":200,"error":null,"finish_reason":"tool_calls","native_finish_reason":"tool_calls","tokens":{"prompt":89,"completion":16,"reasoning":4},"cost":507000000,"estimated":false,"latency_ms":14,"duration_ms":15,"attempts":[{"endpoint":"sample/deepseek@deepseek","model":"sample/deepseek","provider":"deepseek","status":503,"error":"provider_overloaded","duration_ms":1},{"endpoint":"sample/deepseek@deepseek","model":"sample/deepseek","provider":"deepseek","status":200,"tokens":{"prompt":89,"completion":16,"reasoning":4},"cost":507000000,"latency_ms":2,"duration_ms":2,"verdicts":["valid"],"upstream_id":"chatcmpl-ZTHmcgk1YNUsUR3ZyAvEgsAu9k72I"}],"changes":[{"kind":"dropped_parameter","where":"top_a","detail":"the endpoint does not support it"},{"kind":"renamed_tool","where":"order.status","detail":"sent as `order_status_2f43e5`"}]}');
INSERT INTO "guarita_ledger" VALUES(10,'gen-06641b70bc5c9d35ccf23c37cc3306','key-66137be8db04',1798918878,'sample/deepseek','deepseek',200,711000000,0,182,11,0,7,1,0,0,'{"id":"gen-06641b70bc5c9d35ccf23c37cc3306","created":1798918878.5512085,"model":"sample/deepseek","streamed":true,"provider":"deepseek","status":200,"error":null,"finish_reason":"stop","native_finish_reason":"stop","tokens":{"prompt":182,"completion":11,"reasoning":7},"cost":711000000,"estimated":false,"latency_ms":1,"duration_ms":6,"attempts":[{"endpoint":"sample/deepseek@deepseek","model":"sample/deepseek","provider":"deepseek","status":200,"tokens":{"prompt":182,"completion":11,"reasoning":7},"cost":711000000,"latency_ms":1,"duration_ms":5,"upstream_id":"chatcmpl-pooVa44f62MhmxrUgCSkHXRSnDYKr"}],"changes":[{"kind":"renamed_tool","where":"order.status","detail":"sent as `order_status_2f43e5`"}]}');
INSERT INTO "guarita_ledger" VALUES(11,'gen-06641b70bca31a20a64296ac14b278','key-66137be8db04',1798918878,'sample/qwen','qwen',200,519000000,0,93,16,0,4,15,1,0,'{"id":"gen-06641b70bca31a20a64296ac14b278","created":1798918878.5692523,"model":"sample/qwen","streamed":false,"provider":"qwen","status":200,"error":null,"finish_reason":"tool_calls","native_finish_reason":"tool_calls","tokens":{"prompt":93,"completion":16,"reasoning":4},"cost":519000000,"estimated":false,"latency_ms":15,"duration_ms":16,"attempts":[{"endpoint":"sample/qwen@qwen","model":"sample/qwen","provider":"qwen","status":503,"error":"provider_overloaded","duration_ms":1},{"endpoint":"sample/qwen@qwen","model":"sample/qwen","provider":"qwen","status":200,"tokens":{"prompt":93,"completion":16,"reasoning":4},"cost":519000000,"latency_ms":2,"duration_ms":2,"verdicts":["valid"],"upstream_id":"chatcmpl-jVTWK88Slu6UcmxBBRkkFRPytrneF"}],"changes":[{"kind":"dropped_parameter","where":"top_a","detail":"the endpoint does not support it"},{"kind":"renamed_tool","where":"order.status","detail":"sent as `order_status_2f43e5`"}]}');
INSERT INTO "guarita_ledger" VALUES(12,'gen-06641b70bcf0291d12a7f42d65fd3a','key-66137be8db04',1798918878,'sample/qwen','qwen',200,723000000,0,186,11,0,7,1,0,0,'{"id":"gen-06641b70bcf0291d12a7f42d65fd3a","created":1798918878.5889773,"model":"sample/qwen","streamed":true,"provider":"qwen","status":200,"error":null,"finish_reason":"stop","native_finish_reason":"stop","tokens":{"prompt":186,"completion":11,"reasoning":7},"cost":723000000,"estimated":false,"latency_ms":1,"duration_ms":5,"attempts":[{"endpoint":"sample/qwen@qwen","model":"sample/qwen","provider":"qwen","status":200,"tokens":{"prompt":186,"completion":11,"reasoning":7},"cost":723000000,"latency_ms":1,"duration_ms":4,"upstream_id":"chatcmpl-C6uFakuKcvdFbFxV46sjq71EWTOTm"}],"changes":[{"kind":"renamed_tool","where":"order.status","detail":"sent as `order_status_2f43e5`"}]}');
CREATE TABLE guarita_ledger_blocks (
	block BIGINT NOT NULL, 
	key_id TEXT NOT NULL, 
	model TEXT NOT NULL, 
	provider TEXT NOT NULL, 
	failed INTEGER NOT NULL, 
	PRIMARY KEY (block, key_id, model, provider, failed)
)
 WITHOUT ROWID

;
INSERT INTO "guarita_ledger_blocks" VALUES(0,'key-66137be8db04','sample/anthropic','anthropic',0);
INSERT INTO "guarita_ledger_blocks" VALUES(0,'key-66137be8db04','sample/deepseek','deepseek',0);
INSERT INTO "guarita_ledger_blocks" VALUES(0,'key-66137be8db04','sample/google','google',0);
INSERT INTO "guarita_ledger_blocks" VALUES(0,'key-66137be8db04','sample/mistral','mistral',0);
INSERT INTO "guarita_ledger_blocks" VALUES(0,'key-66137be8db04','sample/openai','openai',0);
INSERT INTO "guarita_ledger_blocks" VALUES(0,'key-66137be8db04','sample/qwen','qwen',0);
CREATE TABLE guarita_rate_buckets (
	key_id TEXT NOT NULL, 
	used DOUBLE NOT NULL, 
	at DOUBLE NOT NULL, 
	PRIMARY KEY (key_id)
);
INSERT INTO "guarita_rate_buckets" VALUES('key-66137be8db04',1.02097291946411132816e+01,1.79891887849928236008e+09);
CREATE TABLE guarita_reasoning_states (
	"key" TEXT NOT NULL, 
	sealed BLOB NOT NULL, 
	expires DOUBLE NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "guarita_reasoning_states" VALUES('490ae5f5a8e4cdcd1c3bb3c930808142',X'01CBDA2CE5B42AAF871E0412B586840A81190EE90E23AC98865611171D7BEF84D24EFC078A15526FFDE71B9D93367EA05064DFA8F1C91781D2ED0E55839499C0B4CF4E4F86543260221440D240771D8A0BFDA27D59E9D60293EEF25ABC2D3F63A8179ECA0C14A80F560227C0A32286256764BA8FBEA518D4B76233416DFFD702C9C5EA306893393BB973FD55F41442CD4D988C635F924D00E8A05AE5D548D9B15508CB26097DE3B22C393F14D0D4D84CBE22148377B8F5C237C709AF35091DDED7F0140E7629F64A62131A223FF684F29A9CF5E7A5E4E5C9772DE8CF7D86EE28FE40F60B8B5A571607317607FFA6857D2330CB568D35D3893AD178E1A8588D26F03C8DC985189E9A77C84CB8EF6E6F2E9C72A420AC29C27D08C2A497AA49B392783715B1083C559689FC30AB7A29E72584FFC5DB8295C9C5F6006A8FD731896903B32048A461D639E760625EACB400D00E682E5B947B61AC495D6661FEC60B4AAD37F055975A4F3CCB7ABB7A4D7C839F35DB10BD9A47EEFB029B195DD4B69CAFCA48DA3116437D380D52A86F2B212AD51DD4DA9517B526820DCC8D05F596FAE60799FE2BB7968D3BCD86B75A37A6F31519CAF97ADC48FF7F8034825C2A5DB14557F405AD2631178E90BD86EE87DA58CF1A183B6E85AB7BFFE3E9512B307BD2937E0B4C889567E249D3F814FC8357D7C49BB7F4E28664A265B6CD12C5EB55291F20AB0D49EF9FE1BC9752291450BE9D84FEC6E5CA7B1E9C37A47C362AEF8E46ADF6A9F5E00ECE03A5FE2388BF76E11F6A3FA40B7E6A945E9BCF994330FBCA9DD30CBA42237A34164D04BAA73CB7649C75DB53E72259431BC11DABD8BB3CA4C23625315C435E050029D48CF44303AD4C6352A727600B7CBD5948074DA91B0699160CB2FA997EC05D8117692FD7B4D1EBEF7BBCBBDBC24F9E6E59ED048BB57F5CEAA8661DBBB6875359BA14DACBA4BB9A9498A942',17179869184.0);
INSERT INTO "guarita_reasoning_states" VALUES('587a3a89ee223e73770b1166003a47f1',X'01BF85E6062D3D63FC715B2706A7E4EF3508D219306AAC0D074E230ED36646FD662EA15CB47DBB293DFB8A5B1702F436890FB30DA146D3E0B07EE22122F242704CC05D3A7A15BD0E28738AE34582D1FE36A99EA18FD95383087A31B8C2A38BDD5B881F84311289F1821E072E9B35619CB8ECBC46CD3A953B6971E55826A892702BA11104F8EDC224BD6853E73D20DDABB21195638CD7A01FF76444399922CDC22E23D6F8CE42E0959A15480234EA8078C204E0EC2DAAA3FA6031B83325C03B9C78911B15EF24BC142D350326ED32FADFF896D0486E1CFC6FD65BA344C9EE1B9933F6E8050F1A201A5E69A919AA13E1249C74A2DD20248CD9A16DDC405101DF0D5169DBEF1058544C113A0723D1B4963675ADEF9B37F44D6884039A29F6B35E3087DFB925C214C1819E5FACE7D47ACA1432FE01DCC0CDA78667665ED19C740EA8EEC648B0A6703DC7C46E27DDB809817D43BD3840E8A93190E8478EBEB374DFE268E7CA122327E9EE16BDB8206E742B78AB900DAA283A256BE563511A49CF2E5132',17179869184.0);
INSERT INTO "guarita_reasoning_states" VALUES('bd11d57180aebb706b4b1ef7579e0548',X'0141C1A6E76EB0FC34AB4F1B80915890A645C081F6C03DFE81C7F5BE4CE6A89DAE89636B6308CC8B4241D61E5ACEA88665C904DB28586D457DDEDDB80AB8B3BF4F3D2CA733589230D41F20035EA01F035446719CDFDDF98CD71598B927E3A1D8F003534708363E1FB0D6A7EEBBF2A3721DC2AE3DD56067CB9CDA5582F2B637424E524EA9E023227500E2B42C5AF3558033DCFE113B508D860A59AEF195C59CEDA4F17BCDEE81B4D404D5CF7E3EBA1139BFF57E248F09D6207FC93BE58016F1BE5DF84B2AFADFC2478FEA500B361402924485A43A697861C19E69F257DF6233F8A18CAB4FF1F896BEB558A112F0E26349FBD2B04F2A7FAE6B61218B681A8EC951E7631BD08C4EC810AFD702256F1C362A482EBF888BDAC02CD8495DBDC340F014E85FAC1935FEC98A8CBE9C536418A42DFE9BD9EE274AB378D7E922',17179869184.0);
INSERT INTO "guarita_reasoning_states" VALUES('f97e9dc391c015b63346ca7388deb244',X'01C36DA188ED116B92E0B31E9A015DC044726D72FBECBEE3A32A8D12C22D9911B786397FF020A4516EF7AC928C66B264C13F08002AA46AD9620C7165AD6784D73462F6744F1E01983394FE2710DC7E72AED4CF90AB7EA062C1850C4D697DE0587D59FA77E9E10CBAC4B3ABA7DDB34F8A3B5BCA3A60C0EABDA92255DEF44F9038F6C4E654A9EBC4598E2E904C9EEB8A8022D6AB6AFFABC37EABC2398D9C85BA0450068D7F7B2BF93E2EBF84410CAB839EEDD8AD48C3D025EA1236AF9B0E3A0D54AA5B62524481BA45CDE38AF5D4457EA9572BB9EE95393E2BD22A8C',17179869184.0);
INSERT INTO "guarita_reasoning_states" VALUES('dd9f99f67b0b07069440e17c588d2f20',X'01ABE30A053E4C5EB6C52D135F549520DCF7C34B602C5454689D2C77EE7B1A8E31D9EB0E370C6CED16CEDB2D7DD147179D4224A0CD98B7B4C34011102D07CD451E56BA445B43BA5EFFFCDC302B70B82BE4A2E30495F5C3AA625D3C73C727DB28E3D8E58439644FE8612C00354DDE790748EDAB0C6EAABDE19C6DBEDCC7B06ACA8D3B471F22B889FAF7CB238A93F740E7A198F1C0BA1726C5DA5510921060826E151BAB3670814F1C1EB1D184AD11EEC1F5BAD208498820C678718408CDEDED759C465E8B6F79AE8403B86EEF4C42218BB73CD58B23222A6811DF575D1F6ADD85',17179869184.0);
INSERT INTO "guarita_reasoning_states" VALUES('5d954fc5df7b8516bd1822bc31d496e3',X'01CFFA936E09F9E18C08F331DA83D41B1E3C57D4D5C498DAC53C2205F467F21462D7B5445634FB3F41B64FA900936674F1894EBEDB10A08410FE59634B034000DB6E107ADE8206C792FD461422B856B08F0BF710F62DDEAFFF95D3BBE2FB0C129E8FB396C30ED8CEEEE9084B1AAF5671C50F00BD6532E7A9B0AF45EF6F633E3981DEEF64FC63B319374D53DB9F3E175F9096F1B5110371C450F615BD013F7CCC4FD15CA5372D7C0D6992BC725CCA1146229C0E9E6D9475581E478030B364929A4BBE40F9DBAFF628E557AAD5',17179869184.0);
CREATE TABLE guarita_rollups (
	grain INTEGER NOT NULL, 
	step INTEGER NOT NULL, 
	start BIGINT NOT NULL, 
	key_id TEXT NOT NULL, 
	model TEXT NOT NULL, 
	provider TEXT NOT NULL, 
	requests BIGINT NOT NULL, 
	errors BIGINT NOT NULL, 
	estimated BIGINT NOT NULL, 
	unpriced BIGINT NOT NULL, 
	cost_micros BIGINT NOT NULL, 
	cost_picos BIGINT NOT NULL, 
	prompt_tokens BIGINT NOT NULL, 
	completion_tokens BIGINT NOT NULL, 
	cached_tokens BIGINT NOT NULL, 
	reasoning_tokens BIGINT NOT NULL, 
	timed BIGINT NOT NULL, 
	latency_ms BIGINT NOT NULL, 
	calls BIGINT NOT NULL, 
	invalid_calls BIGINT NOT NULL, 
	PRIMARY KEY (grain, step, start, key_id, model, provider)
)
 WITHOUT ROWID

;
INSERT INTO "guarita_rollups" VALUES(1,60,1798918860,'key-66137be8db04','','',12,0,0,0,7674,0,1758,160,0,55,12,107,6,0);
INSERT INTO "guarita_rollups" VALUES(1,3600,1798916400,'key-66137be8db04','','',12,0,0,0,7674,0,1758,160,0,55,12,107,6,0);
INSERT INTO "guarita_rollups" VALUES(1,86400,1798848000,'key-66137be8db04','','',12,0,0,0,7674,0,1758,160,0,55,12,107,6,0);
INSERT INTO "guarita_rollups" VALUES(2,60,1798918860,'','sample/anthropic','anthropic',2,0,0,0,1353,0,316,27,0,11,2,18,1,0);
INSERT INTO "guarita_rollups" VALUES(2,60,1798918860,'','sample/deepseek','deepseek',2,0,0,0,1218,0,271,27,0,11,2,15,1,0);
INSERT INTO "guarita_rollups" VALUES(2,60,1798918860,'','sample/google','google',2,0,0,0,1209,0,278,25,0,11,2,16,1,0);
INSERT INTO "guarita_rollups" VALUES(2,60,1798918860,'','sample/mistral','mistral',2,0,0,0,1173,0,256,27,0,0,2,14,1,0);
INSERT INTO "guarita_rollups" VALUES(2,60,1798918860,'','sample/openai','openai',2,0,0,0,1479,0,358,27,0,11,2,28,1,0);
INSERT INTO "guarita_rollups" VALUES(2,60,1798918860,'','sample/qwen','qwen',2,0,0,0,1242,0,279,27,0,11,2,16,1,0);
INSERT INTO "guarita_rollups" VALUES(2,3600,1798916400,'','sample/anthropic','anthropic',2,0,0,0,1353,0,316,27,0,11,2,18,1,0);
INSERT INTO "guarita_rollups" VALUES(2,3600,1798916400,'','sample/deepseek','deepseek',2,0,0,0,1218,0,271,27,0,11,2,15,1,0);
INSERT INTO "guarita_rollups" VALUES(2,3600,1798916400,'','sample/google','google',2,0,0,0,1209,0,278,25,0,11,2,16,1,0);
INSERT INTO "guarita_rollups" VALUES(2,3600,1798916400,'','sample/mistral','mistral',2,0,0,0,1173,0,256,27,0,0,2,14,1,0);
INSERT INTO "guarita_rollups" VALUES(2,3600,1798916400,'','sample/openai','openai',2,0,0,0,1479,0,358,27,0,11,2,28,1,0);
INSERT INTO "guarita_rollups" VALUES(2,3600,1798916400,'','sample/qwen','qwen',2,0,0,0,1242,0,279,27,0,11,2,16,1,0);
INSERT INTO "guarita_rollups" VALUES(2,86400,1798848000,'','sample/anthropic','anthropic',2,0,0,0,1353,0,316,27,0,11,2,18,1,0);
INSERT INTO "guarita_rollups" VALUES(2,86400,1798848000,'','sample/deepseek','deepseek',2,0,0,0,1218,0,271,27,0,11,2,15,1,0);
INSERT INTO "guarita_rollups" VALUES(2,86400,1798848000,'','sample/google','google',2,0,0,0,1209,0,278,25,0,11,2,16,1,0);
INSERT INTO "guarita_rollups" VALUES(2,86400,1798848000,'','sample/mistral','mistral',2,0,0,0,1173,0,256,27,0,0,2,14,1,0);
INSERT INTO "guarita_rollups" VALUES(2,86400,1798848000,'','sample/openai','openai',2,0,0,0,1479,0,358,27,0,11,2,28,1,0);
INSERT INTO "guarita_rollups" VALUES(2,86400,1798848000,'','sample/qwen','qwen',2,0,0,0,1242,0,279,27,0,11,2,16,1,0);
INSERT INTO "guarita_rollups" VALUES(3,60,1798918860,'key-66137be8db04','sample/anthropic','anthropic',2,0,0,0,1353,0,316,27,0,11,2,18,1,0);
INSERT INTO "guarita_rollups" VALUES(3,60,1798918860,'key-66137be8db04','sample/deepseek','deepseek',2,0,0,0,1218,0,271,27,0,11,2,15,1,0);
INSERT INTO "guarita_rollups" VALUES(3,60,1798918860,'key-66137be8db04','sample/google','google',2,0,0,0,1209,0,278,25,0,11,2,16,1,0);
INSERT INTO "guarita_rollups" VALUES(3,60,1798918860,'key-66137be8db04','sample/mistral','mistral',2,0,0,0,1173,0,256,27,0,0,2,14,1,0);
INSERT INTO "guarita_rollups" VALUES(3,60,1798918860,'key-66137be8db04','sample/openai','openai',2,0,0,0,1479,0,358,27,0,11,2,28,1,0);
INSERT INTO "guarita_rollups" VALUES(3,60,1798918860,'key-66137be8db04','sample/qwen','qwen',2,0,0,0,1242,0,279,27,0,11,2,16,1,0);
INSERT INTO "guarita_rollups" VALUES(3,3600,1798916400,'key-66137be8db04','sample/anthropic','anthropic',2,0,0,0,1353,0,316,27,0,11,2,18,1,0);
INSERT INTO "guarita_rollups" VALUES(3,3600,1798916400,'key-66137be8db04','sample/deepseek','deepseek',2,0,0,0,1218,0,271,27,0,11,2,15,1,0);
INSERT INTO "guarita_rollups" VALUES(3,3600,1798916400,'key-66137be8db04','sample/google','google',2,0,0,0,1209,0,278,25,0,11,2,16,1,0);
INSERT INTO "guarita_rollups" VALUES(3,3600,1798916400,'key-66137be8db04','sample/mistral','mistral',2,0,0,0,1173,0,256,27,0,0,2,14,1,0);
INSERT INTO "guarita_rollups" VALUES(3,3600,1798916400,'key-66137be8db04','sample/openai','openai',2,0,0,0,1479,0,358,27,0,11,2,28,1,0);
INSERT INTO "guarita_rollups" VALUES(3,3600,1798916400,'key-66137be8db04','sample/qwen','qwen',2,0,0,0,1242,0,279,27,0,11,2,16,1,0);
INSERT INTO "guarita_rollups" VALUES(3,86400,1798848000,'key-66137be8db04','sample/anthropic','anthropic',2,0,0,0,1353,0,316,27,0,11,2,18,1,0);
INSERT INTO "guarita_rollups" VALUES(3,86400,1798848000,'key-66137be8db04','sample/deepseek','deepseek',2,0,0,0,1218,0,271,27,0,11,2,15,1,0);
INSERT INTO "guarita_rollups" VALUES(3,86400,1798848000,'key-66137be8db04','sample/google','google',2,0,0,0,1209,0,278,25,0,11,2,16,1,0);
INSERT INTO "guarita_rollups" VALUES(3,86400,1798848000,'key-66137be8db04','sample/mistral','mistral',2,0,0,0,1173,0,256,27,0,0,2,14,1,0);
INSERT INTO "guarita_rollups" VALUES(3,86400,1798848000,'key-66137be8db04','sample/openai','openai',2,0,0,0,1479,0,358,27,0,11,2,28,1,0);
INSERT INTO "guarita_rollups" VALUES(3,86400,1798848000,'key-66137be8db04','sample/qwen','qwen',2,0,0,0,1242,0,279,27,0,11,2,16,1,0);
CREATE TABLE guarita_runs (
	id TEXT NOT NULL, 
	conversation TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	principal TEXT NOT NULL, 
	status TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	keep_until DOUBLE NOT NULL, 
	record TEXT NOT NULL, 
	transcript TEXT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE guarita_turns (
	conversation TEXT NOT NULL, 
	holder TEXT NOT NULL, 
	lease_until DOUBLE NOT NULL, 
	PRIMARY KEY (conversation)
)
 WITHOUT ROWID

;
CREATE TABLE guarita_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT guarita_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "guarita_version" VALUES('0003');
CREATE INDEX ix_guarita_keys_name ON guarita_keys (name);
CREATE INDEX ix_guarita_keys_version ON guarita_keys (version);
CREATE INDEX ix_guarita_ledger_blocks_key ON guarita_ledger_blocks (key_id, block);
CREATE INDEX ix_guarita_rollups_key ON guarita_rollups (key_id, grain, step, start);
CREATE INDEX ix_guarita_reasoning_states_expires ON guarita_reasoning_states (expires);
CREATE INDEX ix_guarita_runs_created ON guarita_runs (created);
CREATE INDEX ix_guarita_runs_conversation ON guarita_runs (conversation);
CREATE INDEX ix_guarita_runs_keep_until ON guarita_runs (keep_until);
CREATE INDEX ix_guarita_runs_principal ON guarita_runs (principal, created);
CREATE INDEX ix_guarita_runs_tenant ON guarita_runs (tenant, created) WHERE tenant <> '';
CREATE INDEX ix_guarita_runs_status ON guarita_runs (status, created) WHERE status <> 'answered';
CREATE INDEX ix_guarita_confirmations_principal ON guarita_confirmations (principal);
CREATE INDEX ix_guarita_confirmations_keep_until ON guarita_confirmations (keep_until);
CREATE INDEX ix_guarita_confirmations_flow ON guarita_confirmations (flow);
CREATE INDEX ix_guarita_confirmations_state ON guarita_confirmations (state, expires);
CREATE INDEX ix_guarita_effects_principal ON guarita_effects (principal);
CREATE INDEX ix_guarita_effects_created ON guarita_effects (created);
CREATE INDEX ix_guarita_effects_keep_until ON guarita_effects (keep_until);
CREATE INDEX ix_guarita_effects_flow ON guarita_effects (flow);
CREATE UNIQUE INDEX ix_guarita_effects_action ON guarita_effects (action, number);
CREATE INDEX ix_guarita_effects_state ON guarita_effects (state, created);
COMMIT;
