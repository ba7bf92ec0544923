use std::fs;
use std::path::Path;

use super::*;

/// `§` stands for the credential. None of these texts says which language it is in.
const CREDENTIAL_CONTEXTS: &[&str] = &[
    "connect(user='etl', password='§')",
    "connect(password=\"§\", port=5432)",
    "API_TOKEN: str = \"§\"",
    "password: str | None = '§'",
    "config[\"client_secret\"] = \"§\"",
    "self.db_pass = '§'",
    "password = (\n    \"§\"\n)",
    "password=SecretStr('§')",
    "os.getenv(\"DB_PASSWORD\", \"§\")",
    "Variable.get('api_token', default_var='§')",
    "const apiKey = process.env.API_KEY || '§';",
    "password := \"§\"",
    "'password' => '§',",
    "{\"login\": \"etl\", \"password\": \"§\"}",
    r#"{"extra": "{\"api_key\": \"§\"}"}"#,
    r#"{"key":"stripe_api_key","value":"§"}"#,
    "requests.get(url, auth=('etl', '§'))",
    "headers = {'Authorization': 'Bearer §'}",
    "curl -H \"X-Api-Key: §\" https://api.example.test",
    "dev:\n  type: snowflake\n  password: §\n",
    "dev:\r\n  password: § # rotated yearly\r\n",
    "dev:\n  password: >-\n    §\n",
    "env:\n  - name: DB_PASSWORD\n    value: §\n",
    "variables:\n  - variable_name: api_token\n    variable_value: §\n",
    "environment:\n  - POSTGRES_PASSWORD=§\n",
    "POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-§}",
    "[core]\nfernet_key = §\n",
    "export DB_PASS=§",
    "PGPASSWORD=§ psql -h db",
    "ENV SNOWFLAKE_PASSWORD §",
    "//registry.example.test/:_authToken=§",
    "+  password: §",
    "profiles.yml:7:      password: §",
    "INFO - Connecting with password=§ to db",
    "postgresql+psycopg2://etl:§@db:5432/orders",
    "origin\thttps://oauth2:§@git.example.test/orders.git (fetch)",
    "redis://:§@cache",
    "smtp.login('etl@example.test', '§')",
    "connection.set_password(\"§\")",
    "set -gx DB_PASSWORD §",
    r#"{"uri": "mysql:\/\/etl:§@db"}"#,
    "next=postgres%3A%2F%2Fetl%3A§%40db",
    "next=%2Flogin%3Fuser%3Detl%26password%3D§%26page%3D1",
    "jdbc:postgresql://db/orders?user=etl&password=§&ssl=true",
    "jdbc:oracle:thin:etl/§@db",
    "Server=db;Uid=etl;Pwd=§;Encrypt=yes",
    "host=db user=etl password=§ dbname=orders",
    "CREATE USER etl PASSWORD '§';",
    "ALTER USER etl SET PASSWORD = '§';",
    "<password>§</password>",
    "machine db login etl password §",
    "airflow connections add dw --conn-password §",
    "['load', '--password', '§']",
    "mysql -u root -p§ orders",
    "curl -u etl:§ https://api.example.test",
    "docker login -u etl -p § registry.example.test",
    "PASSWORD_SNOWFLAKE = \"§\"",
    "API_KEY_STRIPE = '§'",
    "export DB_PASS_REPLICA=§",
    "export TOKEN_GITLAB=§",
    "password = quote_plus(\"§\")",
    "password = urllib.parse.quote('§')",
    "password = os.getenv(\"DW\") or \"§\"",
    "connect(os.getenv(\"DB_PASSWORD\") or \"§\")",
    "password: str = Field(default=\"§\")",
    "user, password = \"loader\", \"§\"",
    "password, user = \"§\", \"loader\"",
    r#""spark.read.option(\"password\", \"§\")\n","#,
    r#""os.getenv(\"DB_PASSWORD\", \"§\")""#,
    "env:\n  - name: DW_PASSWORD\n    value: § # prod\n",
    "env:\n  - value: §\n    name: API_PASSWORD\n",
    "env:\n  - {name: DW_PASSWORD, value: §}\n",
    "dev:\n  password: &shared §\n",
    "dev:\n  password: !!str §\n",
    "dev:\n  password:\n    §\n",
    "environment:\n  - DW_PASSWORD=${DW:-§}\n",
    "variable \"db_password\" {\n  type = string\n  default = \"§\"\n}",
    "{\"db_password\": {\n \"sensitive\": true,\n \"value\": \"§\"}}",
    "airflow users create -u admin \\\n  -p § -r Admin",
    "airflow variables set api_key §",
    "astro deployment variable create --key DB_PASSWORD --value §",
    "sqlcmd -U sa -P '§'",
    "redis-server --requirepass §",
    "DB_PASSWORD ?= §",
    "DB_PASSWORD := §",
    "spark.hadoop.fs.s3a.secret.key §",
    "CREATE SECRET (TYPE s3, SECRET '§');",
    "CREATE USER etl IDENTIFIED BY \"§\";",
    "CREATE LOGIN etl WITH PASSWORD=N'§';",
    "conn_id,password,login\r\n\"a,b\",§,loader\r\n",
    " conn_id | password\n---------+---------\n dw      | §\n",
];

const ORDINARY_TEXTS: &[&str] = &[
    "TOKEN_MODEL = \"cl100k_base\"",
    "PASSWORD_HASHER = \"pbkdf2_sha256\"",
    "{\"password\": \"character varying\"}",
    "password = connection.password",
    "password = db_password",
    "token = os.environ['API_TOKEN']",
    "signature = inspect.signature(callback)",
    "PASSWORD_FIELD = 'password'",
    "ENV_PASSWORD = \"WAREHOUSE_PASSWORD\"",
    "secret_key = Variable.get('secret_key')",
    "url = f'postgresql://{user}:{password}@{host}/orders'",
    "url = 'postgresql://%s:%s@%s' % (user, password, host)",
    "command = 'load --token {{ var.value.api_token }}'",
    "connect(\n    user=login,\n    password=value\n)",
    "connect(password=hashed2, token=sha256)",
    "class Login:\n    password: SecretStr\n    token: str | None = None\n",
    "    Args:\n        password: Plaintext\n",
    "print(\"password: \" + value + \" end\")",
    "if token == 'keyword':",
    "token = 'identifier'",
    "e.ProgressToken=e.createConnection=e.Message1=void 0",
    "KEY_TYPE = 'sk-ecdsa-sha2-nistp256'",
    "const value = isSet ? password : 'fallback';",
    "{\"password\": \"Passwort\", \"token\": \"access_token\"}",
    "password: \"{{ env_var('DBT_PASSWORD') }}\"",
    "password: ${DB_PASSWORD}",
    "export PGPASSWORD=$DB_PASSWORD",
    "export API_TOKEN=$(vault read token)",
    "API_KEY=your-api-key-here",
    "password = '<password>'",
    "postgresql://airflow:airflow@postgres/airflow",
    "http://host:8080/users?mail=a@b.io",
    "Done. PASS=1200 WARN=0 ERROR=1",
    "PWD=/home/user/project",
    "PARTITION_KEY=customer_id",
    "{\"next_page_token\": \"aB3dE5gH7jK9mN1pQ2\"}",
    "private_key_path = '/keys/rsa_key.p8'",
    "secret_name = 'prod/warehouse1'",
    "invalid token: expired; secret: not found",
    "if '-----BEGIN PRIVATE KEY-----' in text:\n    return load_pem_private_key(text)\n",
    "APP_KEY = \"orders_pipeline\"",
    "orders:\n  account_key: customer_id\n",
    "db:\n  existingSecret: airflow-postgres-14\n  sshKeySecret: airflow-git-ssh\n  secretKey: connection\n",
    "git:\n  credentialsSecret: gitsync-prod\n  secret: warehouse-login\n",
    "schema = {\"password\": \"VARCHAR(255)\", \"api_key\": \"varchar\", \"account_key\": \"bigint\"}",
    "COLORS = {\"pass\": \"green\", \"fail\": \"red\"}",
    "PASSWORD_FILE = 'run-2027-01'\nTOKEN_TYPE = 'oauth2-v10'",
    "password = f'{prefix}-2027'",
    "password: \"{{ var.value.dw2Pw }}\"",
    "password: ${K8S_DB2_PW}",
    "connect(\n    user, password, host,\n    port1, database2, schema3,\n)",
    "user, password = load_login('warehouse1')",
];

const KEY_LINES: [&str; 4] = [
    "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7Zq81ab77Xk93",
    "+dLq02mN1pQ2aB3dE5gH7jK9Zq81ab77Xk93jdLq02mN1pQ2aB3dE5gH7jK9wR4t",
    "uY6iO8pA1sD3fG5hJ7kL9zX2cV4bN6mQ8wE0rT2yU4iO6pA8sD0fG2hJ4kL6zX8c",
    "Vb7nM1q=",
];

fn create_redactor(directory: &Path) -> Redactor {
    let sources = CredentialSources { project_directory: Some(directory.to_owned()), ..Default::default() };
    Redactor::new(sources, directory.join("state/redaction.key"))
}

/// Redacts with a redactor that knows no values.
fn redact(text: &str) -> String {
    create_redactor(tempfile::tempdir().unwrap().path()).redact(text).into_owned()
}

fn create_private_key() -> String {
    format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n", KEY_LINES.join("\n"))
}

fn create_credential(random: &mut fastrand::Rng) -> String {
    let suffix: String = (0..random.usize(6..30)).map(|_| random.alphanumeric()).collect();
    format!("Zq8x{suffix}")
}

/// Credential contexts and ordinary texts in random order, and the credentials among them.
fn create_document(random: &mut fastrand::Rng) -> (String, Vec<String>) {
    let (mut document, mut credentials) = (String::new(), Vec::new());
    for _ in 0..random.usize(1..8) {
        let credential = create_credential(random);
        document += &random.choice(CREDENTIAL_CONTEXTS).unwrap().replace('§', &credential);
        document += random.choice(["\n", "\r\n", "\n\n# é☃\n"]).unwrap();
        document += random.choice(ORDINARY_TEXTS).unwrap();
        document += "\n";
        credentials.push(credential);
    }
    (document, credentials)
}

#[test]
fn only_the_credential_is_replaced_in_each_context() {
    let mut failures = Vec::new();
    for credential in ["Zq81ab77Xk", "hunter2-do-not-share", "s3cr3t_P4ss"] {
        for context in CREDENTIAL_CONTEXTS {
            let text = context.replace('§', credential);
            let masked = KnownValues::default().mask(&text, Syntax::Unknown, "§").into_owned();
            failures.extend((masked != *context).then(|| format!("{text:?} became {masked:?}")));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn password_without_digits_is_redacted_where_it_cannot_be_an_identifier() {
    for context in ["password='§'", "dev:\n  password: §\n", "[db]\npassword = §\n", "DB_PASS=§", "pg://etl:§@db"]
    {
        assert!(!redact(&context.replace('§', "swordfish")).contains("swordfish"), "{context}");
    }
}

#[test]
fn password_with_punctuation_is_redacted_whole() {
    for context in ["password='§'", "dev:\n  password: §\n", "DB_PASS=§", "pg://etl:§@db/orders"] {
        for credential in ["p@ss/w0rd!", "Tr0ub4dor&3", "a1;b2#c3,d4", "pässw0rd%^"] {
            let masked =
                KnownValues::default().mask(&context.replace('§', credential), Syntax::Unknown, "§").into_owned();
            assert_eq!(masked, context, "{credential}");
        }
    }
}

#[test]
fn password_that_resembles_a_template_path_or_label_is_redacted() {
    for credential in [
        "p9%sLk2mQz",
        "Xk9{a7}Lm2pQ",
        "Wk3$(9aLpq",
        "$ummer2024",
        "/k9Lm2pQx7",
        "{k9Lm2pQx7",
        "Tr0ub<4d>or&3",
        "Qz7...9aLpk",
        "Blue-Ocean-Lake",
        "Snowflakeprod",
        "a''Zq81ab77",
    ] {
        let text = format!("{{'password': '{credential}'}}");
        assert_eq!(KnownValues::default().mask(&text, Syntax::Unknown, "§"), "{'password': '§'}");
    }
}

#[test]
fn generated_passwords_with_symbols_are_redacted_and_known() {
    let alphabet: Vec<char> =
        ('a'..='z').chain('A'..='Z').chain('0'..='9').chain("!@#$%&*()-_=+[]{}<>:?/.".chars()).collect();
    let mut random = fastrand::Rng::with_seed(15);
    for _ in 0..2000 {
        let password: String = (0..random.usize(16..32)).map(|_| *random.choice(&alphabet).unwrap()).collect();
        let mut known_values = KnownValues::default();
        known_values.insert_detected(format!("password: \"{password}\"").as_bytes(), Syntax::Unknown);
        assert_eq!(known_values.mask(&format!("got {password} back"), Syntax::Unknown, "§"), "got § back");
    }
}

#[test]
fn word_sequence_from_an_ordinary_file_is_not_replaced_elsewhere() {
    let directory = tempfile::tempdir().unwrap();
    let redactor = create_redactor(directory.path());
    assert!(find_placeholder(&redactor.redact("api_key = 'customer_number'")).is_some());
    assert_eq!(redactor.redact("select customer_number"), "select customer_number");
}

#[test]
fn password_named_after_its_service_is_redacted_whatever_its_form() {
    for password in ["Green-River-Stone", "tiger12"] {
        assert!(!redact(&format!("PASSWORD_ORACLE = '{password}'")).contains(password));
    }
}

#[test]
fn passphrase_in_a_configuration_file_is_redacted_whole() {
    let masked = KnownValues::default().mask("passphrase: correct horse battery\n", Syntax::Configuration, "§");
    assert_eq!(masked, "passphrase: §\n");
}

#[test]
fn ordinary_code_is_unchanged() {
    let redacted_texts = ORDINARY_TEXTS.iter().map(|text| redact(text));
    assert_eq!(redacted_texts.filter(|text| find_placeholder(text).is_some()).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn vendor_tokens_are_redacted_without_a_name() {
    for prefix in ["ghp_", "glpat-", "xoxb-", "sk-ant-", "sk_live_", "https://hooks.slack.com/services/"] {
        assert!(!redact(&format!("found {prefix}aB3dE5gH7jK9mN1pQ2 here")).contains("aB3dE5"), "{prefix}");
    }
}

#[test]
fn token_in_place_of_a_user_name_is_redacted() {
    let mask = |text| KnownValues::default().mask(text, Syntax::Unknown, "§");
    assert_eq!(mask("https://Zq81ab77Xk93jdLq@git.example.test"), "https://§@git.example.test");
    assert_eq!(
        mask("https://analytics-engineering@git.example.test"),
        "https://analytics-engineering@git.example.test"
    );
}

#[test]
fn private_key_is_redacted_in_each_encoding() {
    let key = create_private_key();
    let add_prefix = |prefix: &str| key.lines().map(|line| format!("{prefix}{line}\n")).collect::<String>();
    let encodings = [
        key.clone(),
        key.replace('\n', "\r\n"),
        key.replace('\n', " "),
        serde_json::json!({"key_material": key}).to_string(),
        add_prefix("+"),
        add_prefix("    "),
        add_prefix("[2027-01-04 12:00:00] INFO - "),
    ];
    for text in encodings {
        let redacted = redact(&text);
        assert!(KEY_LINES.iter().all(|line| !redacted.contains(&line[1..])), "{redacted}");
        assert_eq!(redacted.lines().count(), text.lines().count());
    }
}

#[test]
fn private_key_with_one_marker_truncated_is_redacted() {
    let key = create_private_key();
    for text in [&key[..130], &key[60..]] {
        let redacted = redact(text);
        assert!(KEY_LINES.iter().all(|line| !redacted.contains(&line[line.len() - 8..])), "{redacted}");
    }
}

#[test]
fn certificate_is_unchanged() {
    let certificate = create_private_key().replace("PRIVATE KEY", "CERTIFICATE");
    assert_eq!(redact(&certificate), certificate);
}

#[test]
fn no_excerpt_contains_part_of_a_credential() {
    let directory = tempfile::tempdir().unwrap();
    let (redactor, text) = (create_redactor(directory.path()), b"x = 1; password = 'QZQZ9QZQZ9'; y = 2");
    for cut_index in 0..=text.len() {
        for excerpt in [0..cut_index, cut_index..text.len()] {
            assert!(!redactor.redact_excerpt(text, excerpt, Syntax::Unknown).contains(&b'Q'));
        }
    }
}

#[test]
fn value_from_a_secret_file_is_redacted_in_each_encoding() {
    let directory = tempfile::tempdir().unwrap();
    fs::create_dir_all(directory.path().join("include/dbt")).unwrap();
    fs::write(directory.path().join("include/dbt/.env"), "\u{feff}DB_PASS='p@ss/\"wörd9'\r\n").unwrap();
    let redactor = create_redactor(directory.path());
    for form in ["p@ss/\"wörd9", "p%40ss%2F%22w%C3%B6rd9", r#"p@ss/\"wörd9"#, r#"p@ss/\"w\u00f6rd9"#] {
        let text = format!("got {form} back");
        assert_eq!(redactor.mask(&text), "got *** back");
    }
}

#[test]
fn value_saved_after_the_first_redaction_is_redacted() {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join(".env"), "").unwrap();
    let redactor = create_redactor(directory.path());
    assert_eq!(redactor.mask("Zq81ab77"), "Zq81ab77");
    fs::write(directory.path().join(".env"), "DB_PASS=Zq81ab77\n").unwrap();
    assert_eq!(redactor.mask("Zq81ab77"), "***");
}

#[test]
fn common_values_in_a_secret_file_are_not_replaced_elsewhere() {
    let directory = tempfile::tempdir().unwrap();
    let dotenv = "DB_PASSWORD=postgres\nADMIN_PASSWORD=admin\nUSE_TOKEN=true\nAPP_SECRET=airflow\nPW=warehouse\n\
                  BUCKET=analytics-prod-2027\nSMTP_PASSWORD=my_password\nPIN_PASSWORD=1234\n\
                  AWS_SECRET=prod/orders/warehouse\n";
    fs::write(directory.path().join(".env"), dotenv).unwrap();
    let code = "from airflow import postgres, admin, warehouse\nmy_password = true # analytics-prod-2027 1234 prod/orders/warehouse";
    assert_eq!(create_redactor(directory.path()).redact(code), code);
}

#[test]
fn credential_variable_is_redacted_without_its_name() {
    let variables = [
        ("DB_PASS", "Zq81ab77"),
        ("AIRFLOW_CONN_DW", "pg://etl:Xk93jdLq@db"),
        ("REGION", "eu-west-1"),
        ("VENDOR_KEY", "mN1pQ2aB3"),
    ];
    let variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned())).to_vec();
    let redactor = Redactor::new(CredentialSources { variables, ..Default::default() }, "unused".into());
    assert_eq!(redactor.mask("Zq81ab77 Xk93jdLq eu-west-1 mN1pQ2aB3"), "*** *** eu-west-1 ***");
}

#[test]
fn clipped_known_value_is_redacted() {
    let mut known_values = KnownValues::default();
    known_values.insert("Zq81ab77Xk93jdLq");
    assert_eq!(known_values.mask("url = 'pg://etl:Zq81ab77X…", Syntax::Unknown, "***"), "url = 'pg://etl:***…");
}

#[test]
fn placeholder_is_stable_across_redactors_with_one_key() {
    let directory = tempfile::tempdir().unwrap();
    let [first, second] = [(); 2].map(|()| create_redactor(directory.path()).redact("password='Zq81ab77'"));
    assert!(find_placeholder(&first).is_some());
    assert_eq!(first, second);
}

#[test]
fn placeholder_depends_on_the_key() {
    assert_ne!(redact("password='Zq81ab77'"), redact("password='Zq81ab77'"));
}

#[test]
fn placeholder_from_another_text_is_not_restored() {
    let directory = tempfile::tempdir().unwrap();
    let redactor = create_redactor(directory.path());
    let redacted = redactor.redact("password='Zq81ab77'");
    let result = redactor.redact_file(b"password='Xk93jdLq'", Syntax::Unknown).restore(redacted.as_bytes());
    assert_eq!(result, Err(RestoreError::UnknownPlaceholder(find_placeholder(&redacted).unwrap().to_owned())));
}

#[test]
fn restore_inverts_redaction() {
    let (directory, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(12));
    for _ in 0..200 {
        let (document, credentials) = create_document(&mut random);
        let redactor = create_redactor(directory.path());
        let syntax = random.choice([Syntax::Unknown, Syntax::Configuration]).unwrap();
        let redaction = redactor.redact_file(document.as_bytes(), syntax);
        let redacted = str::from_utf8(&redaction.text).unwrap();
        assert!(credentials.iter().all(|credential| !redacted.contains(credential)), "{redacted}");
        assert_eq!(redaction.restore(&redaction.text).unwrap(), document.as_bytes());
    }
}

#[test]
fn redaction_is_idempotent() {
    let (directory, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(13));
    for _ in 0..200 {
        let (redactor, (document, _)) = (create_redactor(directory.path()), create_document(&mut random));
        let redacted = redactor.redact(&document);
        assert_eq!(redactor.redact(&redacted), redacted);
    }
}

#[test]
fn restore_inverts_redaction_of_malformed_text() {
    let fragments: Vec<&[u8]> =
        b"password|PASS|token|=|:|: | = |\"|'|\\|\n|\r| |Zq81ab77|\xff|\xc3\xa9|(|{|${|-|>|://|@|;|\
        -----BEGIN PRIVATE KEY-----|-----END PRIVATE KEY-----|aB3dE5gH7jK9mN1pQ2|[REDACTED:0a]|,|, |&a |!!str |:-|}|quote(|N|\t"
            .split(|byte| *byte == b'|')
            .collect();
    let (directory, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(14));
    let redactor = create_redactor(directory.path());
    for _ in 0..3000 {
        let text: Vec<u8> =
            (0..random.usize(..14)).flat_map(|_| *random.choice(&fragments).unwrap()).copied().collect();
        let syntax = random.choice([Syntax::Unknown, Syntax::Configuration, Syntax::Log]).unwrap();
        let redaction = redactor.redact_file(&text, syntax);
        assert_eq!(redaction.restore(&redaction.text).unwrap(), text);
    }
}

#[test]
fn backup_and_editor_copies_have_secret_names() {
    for name in
        [".env~", "#.env#", ".env.swp", "airflow.cfg.bak", ".airflow.cfg.swp", "airflow.cfg.bak-20270104", "id_rsa.old"]
    {
        assert!(has_secret_name(Path::new(name)), "{name}");
    }
    for name in [".env.example~", "etl.py.bak", "id_rsa.pub", "airflow.cfg.md", "~"] {
        assert!(!has_secret_name(Path::new(name)), "{name}");
    }
}
