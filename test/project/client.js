// Usage: node client.js SOCKET_DIRECTORY DATABASE TYPE...
// Reads each type's sample through node-postgres, sends it back, and prints whether it is the same.
const {Client} = require("pg");

async function roundTrips(client, type) {
    const read = async (column, binary) =>
        (await client.query({name: `${type} ${binary} ${column}`,
                             text: `SELECT ${column} AS value FROM ${type}_sample`, binary}))
            .rows[0].value;
    const same = async (value) =>
        (await client.query(`SELECT state = $1 AS same FROM ${type}_sample`, [value])).rows[0].same;
    return {
        text: await same(await read("state", false)),
        // A Buffer is sent in the binary format.
        binaryParameter: await same(await read("state::bytea", false)),
        // node-postgres decodes binary results as UTF-8, which only text survives.
        binaryResult: await same(await read("state::text", true)),
    };
}

async function main([host, database, ...types]) {
    const client = new Client({host, database, user: "postgres"});
    await client.connect();
    const report = {};
    for (const type of types)
        report[type] = await roundTrips(client, type);
    await client.end();
    console.log(JSON.stringify(report));
}

main(process.argv.slice(2));
