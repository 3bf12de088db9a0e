// Prints a key set and tokens that Node's crypto has signed, each with the outcome that a verifier must reach.
// The argument is the time, in seconds since 1970.
const crypto = require('node:crypto');

// The keys go through PEM. A key that comes straight from its generator shares a lock with it, and Node 20
// deadlocks if it collects the generator while it exports the key as a JWK.
function generate(type, options) {
  const {publicKey, privateKey} = crypto.generateKeyPairSync(type, {
    ...options,
    publicKeyEncoding: {type: 'spki', format: 'pem'},
    privateKeyEncoding: {type: 'pkcs8', format: 'pem'},
  });
  return {publicKey: crypto.createPublicKey(publicKey), privateKey: crypto.createPrivateKey(privateKey)};
}

const now = Number(process.argv[2]);
const pairs = {
  rsa: generate('rsa', {modulusLength: 2048}),
  other: generate('rsa', {modulusLength: 2048}),
  weak: generate('rsa', {modulusLength: 1024}),
  p256: generate('ec', {namedCurve: 'P-256'}),
  p384: generate('ec', {namedCurve: 'P-384'}),
  p521: generate('ec', {namedCurve: 'P-521'}),
  ed: generate('ed25519'),
  x25519: generate('x25519'),
};
const jwk = (pair, more) => ({...pairs[pair].publicKey.export({format: 'jwk'}), ...more});
const encode = (value) => Buffer.from(typeof value === 'string' ? value : JSON.stringify(value)).toString('base64url');
const bytes = (text) => Buffer.from(text, 'base64url');
const withZero = (text) => Buffer.concat([Buffer.alloc(1), bytes(text)]).toString('base64url');
do pairs.short = generate('ec', {namedCurve: 'P-256'});
while (bytes(jwk('short').x)[0] !== 0);

const keys = [
  null,
  {kty: 'AKP', alg: 'ML-DSA-44', kid: 'future', pub: 'AAAA'},
  {kty: 'oct', kid: 'shared', k: encode('secret')},
  {kty: 'RSA', kid: 'broken', n: '!', e: 7},
  {kty: 'OKP', crv: 'Ed25519', kid: 'cut', x: 'AAAA'},
  jwk('p256', {kid: 'off-curve', y: jwk('p256').x}),
  jwk('x25519', {kid: 'agree'}),
  jwk('weak', {kid: 'weak'}),
  jwk('other', {kid: 'enc', use: 'enc'}),
  jwk('other', {kid: 'oaep', alg: 'RSA-OAEP'}),
  jwk('other', {kid: 'wrap', key_ops: ['wrapKey']}),
  jwk('rsa', {kid: 'no-alg', use: 'sig', x5t: 'AAAA', x5c: ['AAAA'], issuer: 'https://id.example/'}),
  jwk('rsa', {kid: 'zero', n: withZero(jwk('rsa').n), key_ops: ['verify'], alg: null}),
  ...['RS256', 'RS384', 'RS512', 'PS256', 'PS384', 'PS512'].map((alg) => jwk('rsa', {kid: alg, alg})),
  jwk('short', {kid: 'short', x: bytes(jwk('short').x).subarray(1).toString('base64url')}),
  jwk('p256', {kid: 'ES256'}),
  jwk('p384', {kid: 'ES384'}),
  jwk('p521', {kid: 'ES512', alg: 'ES512'}),
  jwk('ed', {kid: 'EdDSA'}),
];

const usual = {iss: 'https://id.example/', aud: 'notes', sub: 'ada', exp: now + 600};
function sign(pair, header, claims = {}, how = {}) {
  const text = `${encode(header)}.${encode(typeof claims === 'string' ? claims : {...usual, ...claims})}`;
  const options = {key: pairs[pair].privateKey, dsaEncoding: 'ieee-p1363', ...how};
  if (header.alg.startsWith('PS')) {
    options.padding = crypto.constants.RSA_PKCS1_PSS_PADDING;
    options.saltLength = crypto.constants.RSA_PSS_SALTLEN_DIGEST;
  }
  const hash = pair === 'ed' ? null : `sha${header.alg.slice(2)}`;
  return `${text}.${crypto.sign(hash, Buffer.from(text), options).toString('base64url')}`;
}
const rs = (claims, header) => sign('rsa', {alg: 'RS256', kid: 'RS256', typ: 'JWT', ...header}, claims);
function hmac(kid, secret) {
  const text = `${encode({alg: 'HS256', kid})}.${encode(usual)}`;
  return `${text}.${crypto.createHmac('sha256', secret).update(text).digest('base64url')}`;
}
const withPart = (token, index, part) => token.split('.').map((old, i) => (i === index ? part : old)).join('.');
const signers = {ES256: 'p256', ES384: 'p384', ES512: 'p521', EdDSA: 'ed'};

const cases = {};
for (const alg of ['RS256', 'RS384', 'RS512', 'PS256', 'PS384', 'PS512', ...Object.keys(signers)]) {
  const token = sign(signers[alg] ?? 'rsa', {alg, kid: alg});
  cases[alg] = [token, 'ada'];
  cases[`${alg} without kid`] = [sign(signers[alg] ?? 'rsa', {alg}), 'ada'];
  cases[`${alg} with other claims`] = [withPart(token, 1, encode({...usual, sub: 'eve'})), 'signature'];
  const zeros = Buffer.alloc(bytes(token.split('.')[2]).length).toString('base64url');
  cases[`${alg} signed with zeros`] = [withPart(token, 2, zeros), 'signature'];
  cases[`${alg} with a short signature`] = [withPart(token, 2, 'AAAA'), 'signature'];
}
const lastDigitChanged = (token) => token.slice(0, -1) + String.fromCharCode(token.charCodeAt(token.length - 1) + 1);
Object.assign(cases, {
  'like Keycloak': [rs({aud: ['account', 'notes'], typ: 'Bearer', nbf: 0, scope: 'openid read'}), 'ada openid read'],
  'like Auth0': [rs({aud: ['notes', 'https://id.example/userinfo'], scope: 'a:b'}, {typ: 'at+jwt'}), 'ada a:b'],
  'like Entra': [rs({aud: 'api://notes', scp: 'Read  Write', nbf: now}, {kid: 'no-alg', x5t: 'AAAA'}), 'ada Read Write'],
  'like Google': [rs({iss: 'id.example', email_verified: true}), 'ada'],
  'like Okta': [rs({scp: ['read', 'write']}, {typ: undefined}), 'ada read write'],
  'the newer name of EdDSA': [sign('ed', {alg: 'Ed25519', kid: 'EdDSA'}), 'ada'],
  'a modulus with a leading zero': [rs({}, {kid: 'zero'}), 'ada'],
  'a coordinate without its leading zero': [sign('short', {alg: 'ES256', kid: 'short'}), 'ada'],
  'many groups': [rs({groups: Array.from({length: 200}, () => crypto.randomUUID())}), 'ada'],
  'no subject': [rs({sub: undefined, scope: null}), ''],
  'a padded signature and a line break': [`${rs()}==\r\n`, 'ada'],
  'a fractional expiry': [rs({exp: now + 0.5}), 'ada'],
  'a far expiry': [rs({exp: 1e300}), 'ada'],
  'times within the leeway': [rs({exp: now - 29, nbf: now + 29}), 'ada'],

  'expired': [rs({exp: now - 31}), 'expired'],
  'early': [rs({nbf: now + 31}), 'not_yet_valid'],
  'no expiry': [rs({exp: undefined}), 'malformed'],
  'a null expiry': [rs({exp: null}), 'malformed'],
  'an expiry in quotes': [rs({exp: `${now + 600}`}), 'malformed'],
  'another issuer': [rs({iss: 'https://id.example'}), 'issuer'],
  'no issuer': [rs({iss: undefined}), 'issuer'],
  'another audience': [rs({aud: ['notes2', 'note']}), 'audience'],
  'no audience': [rs({aud: undefined}), 'audience'],
  'claims that are no object': [rs('[1]'), 'malformed'],
  'claims that are no JSON': [rs('{'), 'malformed'],

  'another key': [sign('other', {alg: 'RS256', kid: 'RS256'}), 'signature'],
  'a key of its own': [sign('other', {alg: 'RS256', jwk: jwk('other')}), 'signature'],
  'a signature in DER': [sign('p256', {alg: 'ES256', kid: 'ES256'}, {}, {dsaEncoding: 'der'}), 'signature'],
  'an unknown key': [rs({}, {kid: 'nobody'}), 'unknown_key'],
  'another algorithm than the key has': [sign('rsa', {alg: 'PS256', kid: 'RS256'}), 'unknown_key'],
  'another algorithm than the key implies': [sign('rsa', {alg: 'RS512', kid: 'no-alg'}), 'unknown_key'],
  'a weak key': [sign('weak', {alg: 'RS256', kid: 'weak'}), 'unknown_key'],
  'a point off the curve': [sign('p256', {alg: 'ES256', kid: 'off-curve'}), 'unknown_key'],
  ...Object.fromEntries(
      ['enc', 'oaep', 'wrap'].map((kid) => [`the key ${kid}`, [sign('other', {alg: 'RS256', kid}), 'unknown_key']])),
  'no algorithm': [`${encode({alg: 'none'})}.${encode(usual)}.`, 'malformed'],
  'no algorithm, but a signature': [withPart(rs(), 0, encode({alg: 'none'})), 'malformed'],
  'an HMAC with the public key': [hmac('RS256', pairs.rsa.publicKey.export({type: 'spki', format: 'pem'})), 'malformed'],
  'an HMAC with a published secret': [hmac('shared', 'secret'), 'malformed'],
  'a critical extension': [rs({}, {crit: ['b64'], b64: true}), 'malformed'],
  'a logout token': [rs({}, {typ: 'logout+jwt'}), 'malformed'],
  'a numeric kid': [rs({}, {kid: 7}), 'malformed'],
  'another spelling of the signature': [lastDigitChanged(rs()), 'malformed'],
  'five parts': [`${rs()}.a.b`, 'malformed'],
  'a deep header': [withPart(rs(), 0, encode('['.repeat(20000))), 'malformed'],
  'too long': [rs({padding: 'x'.repeat(65536)}), 'malformed'],
  'opaque': ['2YotnFZFEjr1zCsicMWpAA', 'malformed'],
  'dots': ['..', 'malformed'],
  'empty': ['', 'malformed'],
});
console.log(JSON.stringify({jwks: {keys}, cases}));
