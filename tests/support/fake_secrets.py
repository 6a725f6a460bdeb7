"""Fake secrets, made at run time, and the syntaxes that they are put in where `§` stands."""

import base64
import string
import uuid

_WORDS = "autumn badger copper dragon falcon garden harbor maple monkey orange silver tiger".split()


def _letters(chooser, alphabet, *lengths):
    return "".join(chooser.choices(alphabet, k=chooser.choice(lengths)))


def _with_digits(chooser):
    word = chooser.choice(_WORDS)
    stem = chooser.choice([word, word.title(), word.title() + chooser.choice(_WORDS).title()])
    return f"{stem}{chooser.randrange(10, 3000)}"


def _with_symbols(chooser):
    first, second = chooser.sample(_WORDS, 2)
    symbol, number = chooser.choice("!@#$%^&*"), chooser.randrange(1, 100)
    leet = first.title().translate(str.maketrans("aoe", "@03"))
    return chooser.choice(
        [f"{first.title()}{number}{symbol}", f"{first}{symbol}{second}{number}", f"{leet}{number}!"]
    )


MACHINE_MADE = {
    "base62": lambda chooser: _letters(chooser, string.ascii_letters + string.digits, 20, 32, 48),
    "hex": lambda chooser: _letters(chooser, "0123456789abcdef", 32, 40, 64),
    "base64": lambda chooser: base64.b64encode(chooser.randbytes(chooser.randint(18, 48))).decode(),
    "base64url": lambda chooser: base64.urlsafe_b64encode(chooser.randbytes(33)).decode(),
    "UUID": lambda chooser: str(uuid.UUID(bytes=chooser.randbytes(16), version=4)),
}
HUMAN_MADE = {"words and digits": _with_digits, "words and symbols": _with_symbols}


def trials(syntaxes, chooser, repeats):
    """The syntax, the kind of value, the text, and the secret's span in it."""
    for syntax, kinds in syntaxes:
        for kind, make in kinds.items():
            for _ in range(repeats):
                secret = make(chooser)
                text = f"Some earlier output.\n{syntax.replace('§', secret)}\nAnd what came next."
                start = text.index(secret)
                yield syntax, kind, text, (start, start + len(secret))


def is_removed_whole(redactor, text, span):
    return any(start <= span[0] and span[1] <= end for start, end in redactor.spans(text))


def _listed(*, passwords, tokens):
    """One syntax a line, with `⏎` for a line break and `␛` for an escape character."""
    controls = str.maketrans("⏎␛⇥", "\n\x1b\t")
    return [
        (line.translate(controls), kinds)
        for lines, kinds in ((passwords, MACHINE_MADE | HUMAN_MADE), (tokens, MACHINE_MADE))
        for line in lines.strip().splitlines()
    ]


FIRST = _listed(
    passwords=r"""
DB_PASSWORD=§
export SMTP_PASS='§'
PGPASSWORD=§ psql -h db shop
set -x DB_PASSWORD §
$env:DB_PASSWORD = "§"
ENV DB_PASSWORD §
DB_PASSWORD ?= §
: "${DB_PASSWORD:-§}"
password: §
password:                    §
password:⏎  §
password: >-⏎  §
- name: DB_PASSWORD⏎  value: §
- name: DB_PASSWORD⏎  value: "§"
  - MYSQL_ROOT_PASSWORD=§
{"user": "shop", "password": "§"}
{\"password\":\"§\"}
{\\\"password\\\": \\\"§\\\"}
{"name": "DB_PASSWORD", "value": "§"}
"USER=shop\nPASSWORD=§\nPORT=5432"
<password>§</password>
<add key="SmtpPassword" value="§" />
<property name="password"><value>§</value></property>
<user name="shop" password="§"/>
<key>Password</key>⏎<string>§</string>
<password><![CDATA[§]]></password>
[database]⏎password = "§"
spring.datasource.password=§
Server=db;Uid=shop;Pwd=§;
Server=db;User Id=sa;Password=§;Encrypt=true
host=db user=shop password=§ dbname=shop
postgres://shop:§@db.internal:5432/shop
jdbc:mysql://db/shop?user=shop&password=§&ssl=true
shop:§@tcp(db:3306)/shop
machine example.com login shop password §
machine example.com⏎  login shop⏎  password §
db.internal:5432:shop:shop:§
mysql -uroot -p§ shop
sshpass -p § ssh shop@db
docker login -u shop -p § registry.example.com
redis-cli -h cache -a § ping
curl -s -u shop:§ https://example.com
deploy --password §
deploy --db-password='§' --force
["deploy", "--password", "§"]
keytool -list -storepass §
openssl rsa -passin pass:§
echo '§' | docker login --password-stdin
requirepass §
const password string = "§"
password := []byte("§")
let password: &str = "§";
let password = String::from("§");
private static final String PASSWORD = "§";
char password[] = "§";
#define WIFI_PASSWORD "§"
password = b"§"
password: SecretStr = SecretStr("§")
NSString *password = @"§";
:password => '§',
config['password'] = '§'
define('DB_PASSWORD', '§');
source.setPassword("§");
props.put("password", "§");
os.getenv("DB_PASSWORD", "§")
const password = process.env.DB_PASSWORD || '§';
requests.get(url, auth=("shop", "§"))
variable "db_password" {⏎  type = string⏎  default = "§"⏎}
CREATE USER shop WITH PASSWORD '§';
CREATE USER 'shop'@'%' IDENTIFIED BY '§';
UPDATE users SET password = '§' WHERE id = 1;
**Password:** §
**Password**: `§`
| password | § |
The password is §.
Password for the staging database: §
␛[34;1m"password"␛[0m␛[1;39m: ␛[0m␛[0;32m"§"␛[0m
DB_␛[01;31m␛[KPASSWORD␛[m␛[K=§
+  password: §
    12→  - name: DB_PASSWORD⏎    13→    value: §
config/prod.env:7:DB_PASSWORD=§
kubectl create secret generic db --from-literal=password=§
""",
    tokens=r"""
SECRET_KEY_BASE=§
secret_key_base: §
STRIPE_KEY=§
aws_secret_access_key     = §
//registry.npmjs.org/:_authToken=§
ENV API_KEY §
login --client-secret §
aws configure set aws_secret_access_key §
gh secret set DEPLOY_TOKEN --body "§"
{"auths": {"registry.example.com": {"auth": "§"}}}
client-key-data: §
{"access_token":"§","expires_in":3600}
const apiKey string = "§"
val apiKey: String = "§"
const apiKey =⏎  "§";
client.setApiKey("§")
api_key <- "§"
Authorization: Bearer §
Authorization: Basic §
curl -H "X-Api-Key: §" https://example.com
PRIVATE-TOKEN: §
req.Header.Set("Authorization", "Bearer §")
Cookie: sessionid=§
Cookie: theme=dark; sid=§; lang=en
Set-Cookie: _shop_session=§; Path=/; HttpOnly
https://example.com/v1/items?api_key=§&page=2
https://example.com/maps?key=§
https://bucket.s3.amazonaws.com/a.zip?X-Amz-Expires=60&X-Amz-Signature=§
https://shop.blob.core.windows.net/a?sv=2022-11-02&sig=§
AccountName=shop;AccountKey=§;EndpointSuffix=core.windows.net
https://discord.com/api/webhooks/1234567890/§
https://hooks.slack.com/services/T0000/B0000/§
https://§@git.example.com/shop.git
Your API key is: §
Here is the token for staging: §
API token⏎```⏎§⏎```
token⇥§
""",
)
# Written after the detector, to show how it does on syntaxes that it was not made for.
SECOND = _listed(
    passwords=r"""
setx DB_PASSWORD "§"
set "DB_PASSWORD=§"
Environment="DB_PASSWORD=§"
ARG ADMIN_PASSWORD=§
docker run -e POSTGRES_PASSWORD=§ -d postgres:16
helm install shop ./chart --set auth.rootPassword=§,auth.database=shop
mvn deploy -Drepo.password=§
ansible_become_pass: §
ConvertTo-SecureString "§" -AsPlainText -Force
net use Z: \\files\share /user:shop §
smbclient //files/share -U shop%§
mount -t cifs //files/share /mnt -o username=shop,password=§,vers=3.0
nmcli dev wifi connect Office password §
wget --ftp-user=shop --ftp-password=§ ftp://example.com/a
lftp -u shop,§ ftp.example.com
gpg --batch --passphrase § -d backup.gpg
mongosh --host db -u shop -p § admin
rabbitmqctl add_user shop §
  wpa_passphrase=§
network={⏎⇥ssid="Office"⏎⇥psk="§"⏎}
rootpw §
bindpw §
AUTH §
amqps://shop:§@mq.example.com/vhost
sasl.jaas.config=PlainLoginModule required username="shop" password="§";
storePassword '§'
(def db-password "§")
{:user "shop" :password "§"}
config :shop, Repo, password: "§", pool_size: 10
{password, <<"§">>}
my $password = q{§};
local password = [[§]]
Dim password As String = "§"
password :: String⏎password = "§"
var password: String? = "§"
const PASSWORD: &'static str = r#"§"#;
std::string password{"§"};
strcpy(password, "§");
password = '''§'''
self.db_pwd = '§'
$cfg['Servers'][$i]['password'] = '§';
DriverManager.getConnection(url, "shop", "§");
new NetworkCredential("shop", "§")
smtp.login("shop@example.com", "§")
await page.fill('#password', '§');
cy.get('[name=password]').type('§')
<input type="password" name="pw" value="§">
<wsse:Password Type="PasswordText">§</wsse:Password>
<tr><td>Password</td><td>§</td></tr>
{&quot;password&quot;:&quot;§&quot;}
username=shop&password=§&remember=1
Content-Disposition: form-data; name="password"⏎⏎§
ALTER LOGIN sa WITH PASSWORD = N'§';
SET PASSWORD FOR 'shop'@'localhost' = '§';
INSERT INTO users (name, password) VALUES ('shop', '§');
Config{User:"shop", Password:"§", Port:5432}
{ParameterKey: DBPassword, ParameterValue: §}
I changed the admin password to § yesterday
login: shop / pw: §
- **DB password** — `§`
Enter password: §
-DB_PASSWORD=old⏎+DB_PASSWORD=§
2026-01-05T10:00:00Z DEBUG connecting user=shop pass=§ host=db
password = § # rotate monthly
""",
    tokens=r"""
vault login §
vault kv put secret/shop api_key=§
heroku config:set MAILGUN_API_KEY=§ --app shop
npm config set //npm.example.com/:_authToken §
ngrok config add-authtoken §
kubeadm join 10.0.0.1:6443 --token § --v=2
az login --service-principal -u shop -p § --tenant example
echo "GH_TOKEN=§" >> $GITHUB_ENV
git config --global http.extraHeader "AUTHORIZATION: bearer §"
PrivateKey = §
PresharedKey = §
APP_KEY=base64:§
NEXTAUTH_SECRET="§"
oauth_token: §
"SecretAccessKey": "§",
Ocp-Apim-Subscription-Key: §
> x-goog-api-key: §
proxy_set_header X-Auth-Token §;
headers = {"Authorization": f"Token §"}
new Stripe('§')
OpenAI(api_key="§")
jwt.sign(payload, '§', { expiresIn: '1h' })
.bearer_auth("§")
localStorage.setItem('accessToken', '§')
https://example.com/callback#access_token=§&token_type=bearer
https://example.com/reset?token=§
https://oauth2:§@gitlab.example.com/shop.git
https://§@o12.ingest.sentry.io/34
https://example.com/a?next=%2Fb%3Ftoken%3D§
Key                Value⏎---                -----⏎token              §
Client secret (shown once): §
use this api key § for the sandbox
""",
)
# Written after the second list's misses were mended.
THIRD = _listed(
    passwords=r"""
readonly ADMIN_PW='§'
setenv MYSQL_PWD §
env: { REDIS_PASSWORD: § }
"env": {"MAIL_PASSWORD": "§"},
stringData:⏎  db-password: §
grafana.adminPassword: '§' # change after install
password: !unsafe §
terraform apply -var="db_password=§"
pulumi config set --secret dbPassword §
aws rds create-db-instance --master-user-password § --engine postgres
gcloud sql users set-password shop --password=§
svn checkout --username shop --password § svn://example.com/a
xfreerdp /u:shop /p:§ /v:desk
mongodb+srv://shop:§@cluster0.example.net/?retryWrites=true
DRIVER={ODBC Driver 18};UID=shop;PWD={§}
<connectionString value="Data Source=db;Password=§" />
<Parameter Name="Password">§</Parameter>
conn = connect(host="db", user="shop", passwd="§")
DATABASES = {'default': {'PASSWORD': '§'}}
ENV['DB_PASSWORD'] ||= '§'
ENV.fetch("DB_PASSWORD") { "§" }
final String dbPassword = "§";
public string Password { get; set; } = "§";
static const char *kPassword = "§";
let password: string | undefined = `§`;
.withPassword("§")
password.sendKeys("§");
@Value("${db.password:§}")
viper.SetDefault("db.password", "§")
if (password === "§") {
CREATE ROLE shop LOGIN ENCRYPTED PASSWORD '§';
username shop password 0 §
Username: shop⏎Password: §⏎
my password's §
the root password was reset to "§"
Temporary password generated for root@localhost: §
PASSWORD⇥⇥§
*Password*: §
""",
    tokens=r"""
export const SUPABASE_SERVICE_ROLE_KEY = '§'
TF_VAR_cloudflare_api_token=§
CI_JOB_TOKEN="§" ./release.sh
twine upload -u __token__ -p § dist/*
cargo login §
gitlab-runner register --registration-token §
curl --oauth2-bearer § https://example.com
curl -d 'grant_type=refresh_token&refresh_token=§' https://example.com
'x-hasura-admin-secret': '§',
Proxy-Authorization: Basic §
xhr.setRequestHeader('X-API-KEY', '§');
new AuthenticationHeaderValue("Bearer", "§")
<meta-data android:name="com.example.API_KEY" android:value="§"/>
<string name="maps_api_key">§</string>
encryption_key: &key §
webhookSecret: "§" as const,
wss://example.com/socket?auth=§
To log in, open http://localhost:8888/lab?token=§
Unseal Key 1: §
Generated new signing secret -> §
  45 |   apiKey: '§',
map[token:§ user:shop]
""",
)
LISTS = {"first list": FIRST, "second list": SECOND, "third list": THIRD}
